//! The server as a `wasi:http` handler that speaks Streamable HTTP.

use std::io::{Read, Write};

use wasip2::exports::http::incoming_handler::Guest;
use wasip2::http::types::{Fields, IncomingRequest, Method, OutgoingBody, OutgoingResponse, ResponseOutparam};

struct Handler;

wasip2::http::proxy::export!(Handler);

impl Guest for Handler {
    fn handle(request: IncomingRequest, reply: ResponseOutparam) {
        let mut message = Vec::new();
        request.consume().unwrap().stream().unwrap().read_to_end(&mut message).unwrap();
        let (status, text) = match request.method() {
            _ if request.path_with_query().as_deref() != Some("/mcp") => (404, String::new()),
            Method::Post => components::protocol::answer(&message).map_or((202, String::new()), |text| (200, text)),
            _ => (405, String::new()),
        };
        let headers = Fields::from_list(&[("content-type".into(), b"application/json".into())]).unwrap();
        let response = OutgoingResponse::new(headers);
        response.set_status_code(status).unwrap();
        let body = response.body().unwrap();
        ResponseOutparam::set(reply, Ok(response));
        let mut stream = body.write().unwrap();
        stream.write_all(text.as_bytes()).unwrap();
        Write::flush(&mut stream).unwrap();
        drop(stream);
        OutgoingBody::finish(body, None).unwrap();
    }
}
