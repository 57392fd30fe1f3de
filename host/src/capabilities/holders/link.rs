//! The connection between a holder and one client, and the greeting that opens it.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;

use crate::token::Token;

/// The holder's answer to the token. A client that lacks it has sent nothing, and can try again.
const WELCOME: u8 = b'\n';
/// A holder may first have to compile the component.
const GREETING_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Link {
    pub input: Box<dyn AsyncRead + Send + Unpin>,
    pub output: Box<dyn AsyncWrite + Send + Unpin>,
}

impl Link {
    pub fn new<R, W>((input, output): (R, W)) -> Self
    where
        R: AsyncRead + Send + Unpin + 'static,
        W: AsyncWrite + Send + Unpin + 'static,
    {
        Self { input: Box::new(input), output: Box::new(output) }
    }

    /// The client's side of the greeting.
    pub async fn show(mut self, token: &Token) -> io::Result<Self> {
        self.output.write_all(token.reveal().as_bytes()).await?;
        timeout(GREETING_TIMEOUT, self.input.read_u8()).await??;
        Ok(self)
    }

    /// The holder's side.
    pub async fn demand(mut self, token: Token) -> Option<Self> {
        let mut shown = vec![0; token.reveal().len()];
        timeout(GREETING_TIMEOUT, self.input.read_exact(&mut shown)).await.ok()?.ok()?;
        token.is(&shown).then_some(())?;
        self.output.write_u8(WELCOME).await.ok()?;
        Some(self)
    }
}
