//! Imports WASI's sockets, which the host must not offer.

fn main() {
    println!("{:?}", std::net::TcpListener::bind((std::net::Ipv4Addr::LOCALHOST, 0)));
}
