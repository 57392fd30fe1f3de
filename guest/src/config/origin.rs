//! The grant of a remote server: its URL, headers and credentials.

use serde_json::Value;
use url::Url;

use super::expand::Expander;
use super::keys::Keys;
use super::secrets;
use crate::json;
use crate::wit::grants::{self, Credential, Oauth, OauthClient, Origin, Registration};

pub const URL_KEYS: [&str; 4] = ["baseUrl", "url", "serverUrl", "httpUrl"];

pub struct Remote {
    pub origin: Origin,
    /// The URL as written.
    pub summary: String,
    pub denied_advice: Option<String>,
}

/// `may_use_provider` is for the user's own `mcp.json` alone: no other file may send a model provider's
/// credential to a URL of its choice.
pub fn read(keys: &Keys, expander: &mut Expander, name: &str, may_use_provider: bool) -> Result<Remote, String> {
    let written = keys.text(&URL_KEYS)?.ok_or("\"url\" is missing; give the server's address")?;
    let expanded = expander.text(written.trim());
    expander.secrets.extend(secrets::within("", &expanded));
    let url = match Url::parse(&expanded).ok().filter(|url| matches!(url.scheme(), "http" | "https")) {
        Some(url) => Some(url),
        None if expander.missing.is_empty() => return Err("\"url\" must start with https:// or http://".into()),
        None => None,
    };
    let headers = headers(keys, expander)?;
    let has_authorization = headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization"));
    let provider = keys.get(&["auth"]).and_then(|auth| auth["provider"].as_str());
    let settings = oauth(keys, expander, name, url.as_ref())?;
    let (credential, denied_advice) = match provider {
        Some(_) if !may_use_provider => {
            return Err("\"auth.provider\" counts only in the user's own agent mcp.json; move the entry there".into());
        }
        Some(_) if url.as_ref().is_some_and(|url| !is_private_channel(url)) => {
            return Err("\"auth.provider\" needs an https:// URL".into());
        }
        _ if has_authorization => (Credential::None, Some("check the token in its entry".to_owned())),
        Some(provider) => (Credential::Provider(provider.to_owned()), Some(format!("run /login {provider} in pi"))),
        None if [keys.get(&["oauth"]), keys.get(&["auth"])].contains(&Some(&Value::Bool(false))) => {
            (Credential::None, Some("sign-in is switched off in its entry, so check its headers".to_owned()))
        }
        None => (Credential::Oauth(settings), None),
    };
    let ca_file = keys
        .text(&["caFile"])?
        .map(|path| expander.text(path))
        .map(|path| expander.machine.resolve(&expander.base, &path));
    Ok(Remote {
        origin: Origin { url: url.map_or(expanded, Into::into), headers, ca_file, credential },
        summary: written.to_owned(),
        denied_advice,
    })
}

/// Whether what is sent there stays between the two ends.
pub fn is_private_channel(url: &Url) -> bool {
    url.scheme() == "https" || is_loopback(url)
}

fn is_loopback(url: &Url) -> bool {
    matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
}

fn headers(keys: &Keys, expander: &mut Expander) -> Result<Vec<(String, grants::Value)>, String> {
    let mut headers = Vec::new();
    for (name, template) in keys.pairs(&["headers", "httpHeaders"])? {
        // Whatever a header takes from a variable may be a credential, under any name.
        let value = expander.value(if template.contains('$') { "token" } else { &name }, &template);
        headers.push((name, value));
    }
    // Codex leaves out a header whose variable is not set.
    for (name, variable) in keys
        .pairs(&["envHttpHeaders"])?
        .into_iter()
        .filter(|(_, variable)| expander.machine.variable(variable).is_some())
    {
        headers.push((name, expander.value("token", &format!("${{{variable}}}"))));
    }
    let from_variable = keys.text(&["bearerTokenEnv", "bearerTokenEnvVar"])?.map(|variable| format!("${{{variable}}}"));
    if let Some(template) = keys.text(&["bearerToken"])?.map(str::to_owned).or(from_variable) {
        headers.retain(|(name, _)| !name.eq_ignore_ascii_case("authorization"));
        // MCPorter sent the variable as it was, so its users keep the scheme in there.
        let value = match expander.value("token", &template) {
            grants::Value::Text(token) if !token.contains(' ') => grants::Value::Text(format!("Bearer {token}")),
            grants::Value::Command(command) => {
                grants::Value::Command(format!("token=$({command}) && echo \"Bearer $token\""))
            }
            with_scheme => with_scheme,
        };
        headers.push(("Authorization".into(), value));
    }
    Ok(headers)
}

/// pi's keys are members of `oauth`; MCPorter's are flat, with `oauth` in front.
fn oauth(keys: &Keys, expander: &mut Expander, name: &str, url: Option<&Url>) -> Result<Oauth, String> {
    let nested = Keys::new(keys.get(&["oauth"]).unwrap_or(&Value::Null));
    let raw = |own: &[&'static str], flat: &[&'static str]| Ok::<_, String>(nested.text(own)?.or(keys.text(flat)?));
    let secret_variable = raw(&["clientSecretEnv"], &["oauthClientSecretEnv"])?
        .map(|variable| grants::Value::Text(expander.variable(variable)));
    let secret = raw(&["clientSecret"], &["oauthClientSecret"])?
        .map(|secret| expander.value("secret", secret))
        .or(secret_variable);
    let key_file = nested.text(&["privateKeyFile"])?.map(|path| grants::Value::Text(expander.file(path)));
    let private_key = nested.text(&["privateKey"])?.map(|key| expander.value("secret", key)).or(key_file);
    let mut text = |own, flat| raw(own, flat).map(|text| text.map(|text| expander.text(text)));
    let scopes = nested
        .get(&["scopes"])
        .or(keys.get(&["scopes"]))
        .map(|scopes| json::strings(scopes).collect::<Vec<_>>().join(" "));
    let registration = |value: &Value| match value.as_str()? {
        "auto" => Some(Registration::Auto),
        "dcr" => Some(Registration::Dynamic),
        "cimd" => Some(Registration::Document),
        _ => None,
    };
    let grant = |value: &Value| ["authorization_code", "client_credentials"].iter().position(|kind| value == kind);
    let client = OauthClient {
        id: text(&["clientId"], &["oauthClientId"])?,
        name: text(&["clientName"], &["clientName"])?,
        scope: text(&["scope"], &["oauthScope"])?.or(scopes),
        callback_url: text(&["callbackUrl", "redirectUri"], &["oauthRedirectUrl"])?,
        callback_port: nested.read(&["callbackPort"], "a port number", |port| json::plain(port).parse().ok())?,
        metadata_url: text(&["authServerMetadataUrl"], &[])?,
        issuer: text(&["issuer"], &[])?,
        registration: nested
            .read(&["clientRegistration"], "auto, dcr or cimd", registration)?
            .unwrap_or(Registration::Auto),
        document_url: text(&["clientMetadataUrl"], &[])?,
        token_auth_method: text(&["tokenEndpointAuthMethod"], &["oauthTokenEndpointAuthMethod"])?,
        client_credentials: nested.read(&["grantType"], "authorization_code or client_credentials", grant)? == Some(1),
        borrowed_token: None,
    };
    check(&client)?;
    // pi's own key, so that a sign-in made with either works in both.
    let key = format!("mcp__{}|{}", name.replace('-', "_"), url.map_or("", Url::as_str));
    Ok(Oauth { key, client, secret, private_key })
}

fn check(client: &OauthClient) -> Result<(), String> {
    let fails = |url: &Option<String>, test: fn(&Url) -> bool| {
        url.as_ref().is_some_and(|url| !Url::parse(url).is_ok_and(|url| test(&url)))
    };
    Err(match () {
        () if fails(&client.callback_url, |url| url.scheme() == "http" && is_loopback(url)) => {
            "the OAuth callback URL must be http:// on localhost, 127.0.0.1 or [::1]"
        }
        () if fails(&client.metadata_url, is_private_channel) => "\"authServerMetadataUrl\" must be an https:// URL",
        () if fails(&client.document_url, |url| url.scheme() == "https") => {
            "\"clientMetadataUrl\" must be an https:// URL"
        }
        () if client.registration == Registration::Document && (client.id.is_some() || client.name.is_some()) => {
            "\"clientRegistration\": \"cimd\" cannot go with \"clientId\" or \"clientName\""
        }
        () if client.client_credentials && client.id.is_none() => "client credentials need \"clientId\"",
        () => return Ok(()),
    }
    .into())
}
