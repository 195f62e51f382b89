//! A loopback HTTP server that gives whatever a test tells it to.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

/// Serves until the tests end, and returns its address. `reply` maps a request's target to the
/// length to announce and the body to send, or to `None` for a 404.
pub fn serve(reply: impl Fn(&str) -> Option<(usize, Vec<u8>)> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let Some(target) = head.first().and_then(|line| line.split(' ').nth(1)) else {
                continue;
            };
            let (status, (length, body)) = match reply(target) {
                Some(found) => ("200 OK", found),
                None => ("404 Not Found", (0, Vec::new())),
            };
            _ = write!(
                stream,
                "HTTP/1.1 {status}\r\nContent-Length: {length}\r\nETag: \"{length}\"\r\n\
                 X-Repo-Commit: {}\r\nConnection: close\r\n\r\n",
                "a".repeat(40)
            );
            _ = stream.write_all(if head[0].starts_with("HEAD") { &[] } else { &body });
        }
    });
    address
}
