//! Stdin and stdout, polled directly. Tokio's own go through a thread, which costs more than a whole call.

#[cfg(unix)]
pub use self::unix::standard;

#[cfg(not(unix))]
pub fn standard() -> std::io::Result<(tokio::io::Stdin, tokio::io::Stdout)> {
    Ok((tokio::io::stdin(), tokio::io::stdout()))
}

#[cfg(unix)]
mod unix {
    use std::fs::File;
    use std::io::{self, Write};
    use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
    use std::os::unix::net::UnixStream;
    use std::pin::Pin;
    use std::task::{Context, Poll, ready};

    use tokio::io::AsyncWrite;
    use tokio::net::unix::pipe::{Receiver, Sender};

    pub fn standard() -> io::Result<(Receiver, Sink)> {
        let input = Receiver::from_owned_fd_unchecked(nonblocking(io::stdin().as_fd())?)?;
        Ok((input, Sink { file: nonblocking(io::stdout().as_fd())?.into(), watch: None }))
    }

    /// Node's pipes are sockets, and the call is the same for a real pipe.
    fn nonblocking(descriptor: BorrowedFd) -> io::Result<OwnedFd> {
        let stream = UnixStream::from(descriptor.try_clone_to_owned()?);
        stream.set_nonblocking(true).map(|()| stream.into())
    }

    /// Watched only while it is full. A watched socket wakes this process whenever the other end reads.
    pub struct Sink {
        file: File,
        watch: Option<Sender>,
    }

    impl AsyncWrite for Sink {
        fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
            loop {
                if let Some(watch) = &self.watch {
                    ready!(watch.poll_write_ready(context))?;
                }
                self.watch = None;
                match self.file.write(bytes) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                        self.watch = Some(Sender::from_file_unchecked(self.file.try_clone()?)?);
                    }
                    written => return Poll::Ready(written),
                }
            }
        }

        fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
            Poll::Ready(Ok(()))
        }

        fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
            Poll::Ready(Ok(()))
        }
    }
}
