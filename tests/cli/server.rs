//! A loopback HTTP server that gives whatever a test tells it to.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

pub struct Request {
    pub is_head: bool,
    pub target: String,
    pub authorization: Option<String>,
}

pub struct Reply {
    pub status: u16,
    /// The length that is announced. After fewer bytes, the connection is closed.
    pub length: usize,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
    /// Leaves the connection open and silent after the body.
    pub stalls: bool,
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        let body = body.into();
        Self { status, length: body.len(), headers: Vec::new(), body, stalls: false }
    }

    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }
}

/// Serves until the tests end, and returns its address.
pub fn serve(reply: impl Fn(&Request) -> Reply + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let mut stalled = Vec::new();
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let Some(target) = head.first().and_then(|line| line.split(' ').nth(1)) else {
                continue;
            };
            let mut headers = head.iter().filter_map(|line| line.split_once(": "));
            let authorization =
                headers.find(|(name, _)| name.eq_ignore_ascii_case("authorization"));
            let request = Request {
                is_head: head[0].starts_with("HEAD"),
                target: target.into(),
                authorization: authorization.map(|(_, value)| value.into()),
            };
            let Reply { status, length, headers, body, stalls } = reply(&request);
            let mut text = format!("HTTP/1.1 {status} -\r\nContent-Length: {length}\r\n");
            text.extend(headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
            _ = write!(stream, "{text}Connection: close\r\n\r\n");
            _ = stream.write_all(if request.is_head { &[] } else { &body });
            stalled.extend(stalls.then_some(stream));
        }
    });
    address
}
