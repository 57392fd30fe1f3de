//! A request through `wasi:http`.

use std::error::Error;
use std::io::{Write, read_to_string};

use wasip2::http::outgoing_handler;
use wasip2::http::types::{Fields, Method, OutgoingBody, OutgoingRequest, Scheme};

/// Gives the status and the body. With a body it is a POST.
pub fn fetch(url: &str, body: Option<&str>) -> Result<String, Box<dyn Error>> {
    let (authority, path) = url.strip_prefix("http://").and_then(|rest| rest.split_once('/')).ok_or("no URL")?;
    let request = OutgoingRequest::new(Fields::new());
    let outgoing = request
        .set_method(if body.is_some() { &Method::Post } else { &Method::Get })
        .and(request.set_scheme(Some(&Scheme::Http)))
        .and(request.set_authority(Some(authority)))
        .and(request.set_path_with_query(Some(&format!("/{path}"))))
        .and(request.body())
        .map_err(|()| "a bad URL")?;
    let pending = outgoing_handler::handle(request, None)?;
    if let Some(body) = body {
        let mut stream = outgoing.write().map_err(|()| "no stream")?;
        stream.write_all(body.as_bytes())?;
        Write::flush(&mut stream)?;
    }
    OutgoingBody::finish(outgoing, None)?;
    pending.subscribe().block();
    let response = pending.get().and_then(Result::ok).ok_or("no response")??;
    let incoming = response.consume().map_err(|()| "no body")?;
    let text = read_to_string(incoming.stream().map_err(|()| "no stream")?)?;
    Ok(format!("{} {text}", response.status()))
}
