//! Each request that the shim can make: what it takes, what it gives, and what is done for it.

use pi_mcp::wit::arguments::Declaration;
use pi_mcp::wit::catalog::{Briefing, Overview, PromptContext, Scope, ToolRow};
use pi_mcp::wit::config::{Addition, Change, Consent, Context, FollowUps, Pasted};
use pi_mcp::wit::connection::Request as CallRequest;
use pi_mcp::{Bridge, BuiltinCall, BuiltinResult, Decided, Error, Output};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

macro_rules! requests {
    (|$bridge:ident, $progress:ident| $($name:ident($input:pat, $takes:ty) -> $gives:ty = $work:expr;)*) => {
        #[derive(Deserialize)]
        pub enum Order { $($name($takes)),* }

        #[derive(Serialize)]
        #[serde(untagged)]
        pub enum Reply { $($name($gives)),* }

        #[derive(TS)]
        #[expect(non_snake_case, dead_code, reason = "it only describes the requests to TypeScript")]
        pub struct Requests { $($name: ($takes, $gives)),* }

        pub async fn perform(
            $bridge: &Bridge,
            order: Order,
            $progress: impl Fn(String) + Send + 'static,
        ) -> Result<Reply, Error> {
            // Boxed, so that a call does not carry the room that a sign-in needs.
            match order { $(Order::$name($input) => Box::pin(async { $work }).await.map(Reply::$name)),* }
        }
    };
}

requests! { |bridge, progress|
    Ping((), ()) -> () = Ok(());
    Configure(context, Context) -> Vec<Consent> = bridge.configure(&context).await;
    Begin((), ()) -> () = { bridge.begin().await; Ok(()) };
    IsOutdated((), ()) -> bool = Ok(bridge.is_outdated().await);
    Policy(context, Context) -> Option<Consent> = bridge.refresh_policy(&context).await;
    Edit((context, change), (Context, Change)) -> String = bridge.edit(&context, &change).await;
    ReadPasted((context, text), (Context, String)) -> Vec<Addition> = bridge.read_pasted(&context, &Pasted::Text(text)).await;
    FollowUps((), ()) -> FollowUps = Ok(bridge.follow_ups().await);

    Call((server, request), (String, CallRequest)) -> Output = Ok(bridge.call(&server, request, progress).await);
    Anticipate((server, tool), (String, String)) -> () = { bridge.anticipate(&server, &tool).await; Ok(()) };
    AnticipateSelector(selector, String) -> () = { bridge.anticipate_selector(&selector).await; Ok(()) };
    CallBuiltin(call, BuiltinCall) -> BuiltinResult = bridge.call_builtin(call).await;
    Settle((tool, json), (Declaration, String)) -> String = bridge.settle(&tool, &json).await;
    RepairProxyInput(json, String) -> String = bridge.repair_proxy_input(&json).await;
    Limit(text, String) -> Output = Ok(bridge.limit(text).await);

    Brief(context, PromptContext) -> Briefing = bridge.brief(context).await;
    Discover(scope, Scope) -> () = { bridge.discover(scope).await; Ok(()) };
    ListTools(server, String) -> Vec<ToolRow> = bridge.list_tools(&server).await;

    Status((), ()) -> Overview = bridge.status().await;
    Introduce(server, String) -> String = bridge.introduce(&server).await;
    PolicyStatus((), ()) -> String = bridge.policy_status().await;
    Restart(scope, Scope) -> String = bridge.restart(scope).await;
    Forget(scope, Scope) -> () = bridge.forget(scope).await;
    AcceptChanges(server, String) -> () = bridge.accept_changes(&server).await;
    Answers(server, Option<String>) -> Vec<Decided> = Ok(bridge.answers(server.as_deref()));
    Revoke((server, target), (String, Option<String>)) -> String = bridge.revoke(&server, target.as_deref()).await;
    LogIn(server, String) -> String = bridge.log_in(&server, true).await;
    LogOut(server, String) -> bool = bridge.log_out(&server).await;
}
