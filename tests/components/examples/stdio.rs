//! The server on `rmcp`. Like many such servers, it waits for input by asking again and again whether there is any.

use std::io::{self, Write};
use std::pin::Pin;
use std::task::{Context, Poll};

use rmcp::handler::server::wrapper::Parameters;
use rmcp::{ServerHandler, ServiceExt, schemars, tool, tool_handler, tool_router};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use wasip2::cli::stdin::{InputStream, get_stdin};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Action {
    words: Vec<String>,
}

struct Server;

#[tool_router]
impl Server {
    #[tool(name = "do", description = "Tries what the words say.")]
    fn act(&self, Parameters(Action { words }): Parameters<Action>) -> Result<String, String> {
        components::act(&words)
    }
}

#[tool_handler]
impl ServerHandler for Server {}

struct Stdin(InputStream);

impl AsyncRead for Stdin {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        match self.0.subscribe().ready().then(|| self.0.read(buffer.remaining() as u64)) {
            Some(Ok(bytes)) if !bytes.is_empty() => buffer.put_slice(&bytes),
            Some(Err(_)) => {}
            _ => {
                context.waker().wake_by_ref();
                return Poll::Pending;
            }
        }
        Poll::Ready(Ok(()))
    }
}

struct Stdout;

impl AsyncWrite for Stdout {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Poll::Ready(io::stdout().write(bytes))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(io::stdout().flush())
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.poll_flush(context)
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    tokio::runtime::Builder::new_current_thread().enable_time().build()?.block_on(async {
        Server.serve((Stdin(get_stdin()), Stdout)).await?.waiting().await?;
        Ok(())
    })
}
