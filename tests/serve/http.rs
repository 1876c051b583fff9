//! The HTTP front, as a client that writes its own bytes sees it. The stock client is tested from Python.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::time::Duration;

use hivemem::DType;
use hivemem::serve::{Servable, Server};
use serde_json::{Value, json};

use crate::batching::gated;
use crate::common::{TIMEOUT, assert_says, eventually};
use crate::{Board, add, fresh_address, numbers, tests, values};

const INFER: &str = "POST /v2/models/m/infer";

pub struct Reply {
    pub status: u16,
    head: String,
    body: Vec<u8>,
}

impl Reply {
    fn read(mut stream: TcpStream) -> Self {
        let mut bytes = Vec::new();
        stream.read_to_end(&mut bytes).unwrap();
        let end = memchr::memmem::find(&bytes, b"\r\n\r\n").unwrap();
        let head = String::from_utf8(bytes[..end].into()).unwrap();
        Self { status: head[9..12].parse().unwrap(), head, body: bytes[end + 4..].into() }
    }

    pub fn text(&self) -> String {
        String::from_utf8(self.body.clone()).unwrap()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text());
        serde_json::from_slice(&self.body).unwrap()
    }

    #[track_caller]
    pub fn refuses(&self, status: u16, parts: &[&str]) {
        assert_eq!(self.status, status, "{}", self.text());
        assert_says(serde_json::from_slice::<Value>(&self.body).unwrap()["error"].as_str().unwrap(), parts);
    }
}

fn send(port: SocketAddr, bytes: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(port).unwrap();
    stream.set_read_timeout(Some(TIMEOUT)).and_then(|()| stream.write_all(bytes)).unwrap();
    stream
}

fn head(line: &str, headers: &[&str]) -> String {
    let headers = String::from_iter(headers.iter().map(|header| format!("{header}\r\n")));
    format!("{line} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{headers}\r\n")
}

fn send_request(port: SocketAddr, line: &str, headers: &[&str], body: &[u8]) -> TcpStream {
    let head = head(line, &[headers, &[&format!("Content-Length: {}", body.len())]].concat());
    send(port, &[head.as_bytes(), body].concat())
}

pub fn request(port: SocketAddr, line: &str, headers: &[&str], body: &[u8]) -> Reply {
    Reply::read(send_request(port, line, headers, body))
}

pub fn get(server: &Server, path: &str) -> Reply {
    request(server.http_address().unwrap(), &format!("GET {path}"), &[], b"")
}

fn body(x: &[i64]) -> Value {
    json!({"inputs": [{"name": "x", "datatype": "INT64", "shape": [x.len()], "data": x}]})
}

pub fn infer_at(port: SocketAddr, x: &[i64]) -> Reply {
    request(port, INFER, &[], body(x).to_string().as_bytes())
}

fn serve(servable: Servable) -> (Server, SocketAddr) {
    let server =
        servable.http_port(0).fork(|stage| stage.serve(|inputs, outputs| add(1, "y", inputs, outputs))).unwrap();
    let port = server.http_address().unwrap();
    (server, port)
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
}

tests![
    it_listens_on_loopback_and_describes_itself,
    binary_and_compressed_bodies_give_the_same_answer,
    bad_requests_get_the_protocols_error_and_the_server_goes_on,
    slow_clients_are_cut_off,
    a_client_that_closes_its_sending_side_gets_its_answer,
    unread_answers_count_against_the_limit_until_they_are_read_or_dropped,
    a_client_that_keeps_reading_slowly_is_cut_off_when_memory_is_short,
    a_request_has_its_own_deadline_and_a_taken_port_fails_the_start,
];

fn it_listens_on_loopback_and_describes_itself() {
    let (server, port) = serve(numbers().version(3));
    assert!(port.ip().is_loopback());
    assert_eq!(get(&server, "/v2").json()["extensions"], json!(["binary_tensor_data", "model_configuration"]));
    for path in ["health/live", "health/ready", "models/m/ready", "models/m/versions/3/ready"] {
        assert_eq!(get(&server, &format!("/v2/{path}")).status, 200);
    }
    let field = |name| json!([{"name": name, "datatype": "INT64", "shape": [-1]}]);
    let model =
        json!({"name": "m", "versions": ["3"], "platform": "hivemem", "inputs": field("x"), "outputs": field("y")});
    assert_eq!(get(&server, "/v2/models/m").json(), model);

    let mut asked = body(&[1, 2]);
    asked["id"] = "a \"b\"\r\n".into();
    let outputs = json!([{"name": "y", "datatype": "INT64", "shape": [2], "data": [2, 3]}]);
    assert_eq!(
        request(port, "POST /v2/models/m/versions/3/infer", &[], asked.to_string().as_bytes()).json(),
        json!({"model_name": "m", "model_version": "3", "id": asked["id"], "outputs": outputs})
    );
    infer_at(port, &[]).refuses(400, &["rows"]);
    assert_says(
        get(&server, "/metrics").text(),
        &[
            "hivemem_requests_total{model=\"m\",outcome=\"ok\",version=\"3\"} 1",
            "hivemem_requests_total{model=\"m\",outcome=\"invalid\",version=\"3\"} 1",
            "hivemem_batch_rows_sum{model=\"m\",version=\"3\"} 2",
        ],
    );
}

fn binary_and_compressed_bodies_give_the_same_answer() {
    let (_server, port) = serve(numbers());
    let input = json!({"name": "x", "datatype": "INT64", "shape": [1], "parameters": {"binary_data_size": 8}});
    let text = json!({"inputs": [input], "parameters": {"binary_data_output": true}}).to_string();
    let (length, bytes) =
        (format!("Inference-Header-Content-Length: {}", text.len()), [text.as_bytes(), &41i64.to_le_bytes()].concat());
    for reply in [
        request(port, INFER, &[&length], &bytes),
        request(port, INFER, &[&length, "Content-Encoding: gzip"], &gzip(&bytes)),
        request(port, INFER, &["Inference-Header-Content-Length: 0"], &41i64.to_le_bytes()),
    ] {
        let (text, y) = reply.body.split_at(reply.body.len() - 8);
        assert_eq!((reply.status, y), (200, &42i64.to_le_bytes()[..]));
        assert_says(reply.head, &[&format!("inference-header-content-length: {}\r\n", text.len())]);
    }
    request(port, INFER, &[&length], &bytes[..bytes.len() - 1]).refuses(400, &["the body ends before that"]);
    request(port, INFER, &[&length], &[&bytes[..], b"!"].concat()).refuses(400, &["1 bytes after its last input"]);
    request(port, INFER, &["Inference-Header-Content-Length: 999"], &bytes).refuses(400, &["beyond the body"]);
}

fn bad_requests_get_the_protocols_error_and_the_server_goes_on() {
    let (server, port) = serve(numbers().http_max_body(10_000));
    let good = body(&[1]).to_string();
    for (from, to, cause) in [
        ("}]}", "}]", "not the JSON of an inference request"),
        ("\"shape\":[1]", "\"shape\":[1,1]", "expected shape [-1], found [1, 1]"),
        ("\"shape\":[1]", "\"shape\":[2]", "expected a list of 2"),
        ("INT64", "FP32", "holds FP32 values, where INT64"),
        ("\"x\"", "\"z\"", "there is no input \"z\"; there is only x"),
        ("}]}", "}],\"outputs\":[{\"name\":\"z\"}]}", "there is no output \"z\""),
        ("}]}", "}],\"outputs\":[{\"name\":\"y\",\"parameters\":{\"classification\":2}}]}", "classification"),
        ("\"data\":[1]", "\"parameters\":{\"shared_memory_region\":\"r\"}", "shared memory regions"),
    ] {
        request(port, INFER, &[], good.replace(from, to).as_bytes()).refuses(400, &[cause]);
    }
    request(port, "POST /v2/models/other/infer", &[], good.as_bytes()).refuses(404, &["no model \"other\""]);
    get(&server, "/v2/models/m/versions/2").refuses(404, &["no version \"2\""]);
    get(&server, "/v1").refuses(404, &["no route"]);
    get(&server, "/v2/models/m/infer").refuses(405, &["use POST"]);
    request(port, INFER, &["Content-Encoding: br"], b"").refuses(415, &["gzip"]);

    let large = vec![b' '; 8 << 20];
    let chunked =
        [head(INFER, &["Transfer-Encoding: chunked"]).as_bytes(), b"800000\r\n", &large, b"\r\n0\r\n\r\n"].concat();
    for reply in [
        request(port, INFER, &[], &large),
        request(port, INFER, &["Content-Encoding: gzip"], &gzip(&large[..100_000])),
        Reply::read(send(port, &chunked)),
        Reply::read(send(port, head(INFER, &["Content-Length: 1000000000000", "Expect: 100-continue"]).as_bytes())),
    ] {
        reply.refuses(413, &["http_max_body"]);
    }
    assert_eq!(Reply::read(send(port, b"\0\xff not HTTP\r\n\r\n")).status, 400);
    assert_eq!(infer_at(port, &[1]).json()["outputs"][0]["data"], json!([2]));
}

fn slow_clients_are_cut_off() {
    let (_server, port) = serve(numbers().http_timeout(Duration::from_secs(2)));
    let [mut idle, mut in_the_head] = [&b""[..], b"POST /v2/mod"].map(|bytes| send(port, bytes));
    Reply::read(send(port, head(INFER, &["Content-Length: 10"]).as_bytes())).refuses(408, &["the body took over 2s"]);
    assert_eq!([idle.read(&mut [0]).unwrap(), in_the_head.read(&mut [0]).unwrap()], [0, 0]);
}

fn a_client_that_closes_its_sending_side_gets_its_answer() {
    let board = Board::new();
    let server = gated(numbers().http_port(0), &board);
    let stream = send_request(server.http_address().unwrap(), INFER, &[], body(&[5]).to_string().as_bytes());
    stream.shutdown(Shutdown::Write).unwrap();
    // The server's one thread has seen the end by the time that it answers this.
    get(&server, "/v2");
    board.set(1, 1);
    assert_eq!(Reply::read(stream).json()["outputs"][0]["data"], json!([6]));
}

const MIB: usize = 1 << 20;

/// Its answer has as many bytes as `x` says, and in JSON four times that. HTTP may hold 32 MiB.
fn serve_large_answers(http_timeout: Duration) -> (Server, SocketAddr) {
    let servable = Servable::new("m").input("x", DType::I64, []).output("y", DType::U8, [-1]).address(&fresh_address());
    let servable = servable.max_queue_bytes(32 * MIB).http_max_body(32 * MIB).http_timeout(http_timeout);
    let server = servable.http_port(0).fork(|stage| {
        stage.serve(|inputs, outputs| {
            let len = values(inputs, "x")[0] as usize;
            outputs.put("y", &[1, len], &vec![255u8; len])
        })
    });
    let server = server.unwrap();
    let port = server.http_address().unwrap();
    (server, port)
}

/// Asks for a binary answer of `len` bytes, and waits until that starts.
fn leave_unread(port: SocketAddr, len: usize) -> TcpStream {
    let stream = send_request(port, INFER, &["Inference-Header-Content-Length: 0"], &len.to_le_bytes());
    stream.peek(&mut [0]).unwrap();
    stream
}

fn unread_answers_count_against_the_limit_until_they_are_read_or_dropped() {
    let (_server, port) = serve_large_answers(TIMEOUT);
    let unread = leave_unread(port, 28 * MIB);
    let refused = ["unread answers take 28.0 MiB of the 32.0 MiB", "try again"];
    Reply::read(leave_unread(port, 8 * MIB)).refuses(503, &refused);
    request(port, INFER, &[], &vec![b' '; 5 * MIB]).refuses(503, &refused);
    request(port, INFER, &["Content-Encoding: gzip"], &gzip(&vec![b' '; 5 * MIB])).refuses(503, &refused);
    // These bytes fit, and their text does not.
    assert_eq!(Reply::read(leave_unread(port, MIB)).status, 200);
    infer_at(port, &[MIB as i64]).refuses(503, &refused);
    assert!(Reply::read(unread).body.len() > 28 * MIB);

    // Alone, an answer may be over the limit, and small ones still pass it.
    let unread = leave_unread(port, 40 * MIB);
    assert_eq!(infer_at(port, &[1]).json()["outputs"][0]["data"], json!([255]));
    Reply::read(leave_unread(port, MIB)).refuses(503, &["take 40.0 MiB"]);
    drop(unread);
    eventually("room", || (Reply::read(leave_unread(port, MIB)).status == 200).then_some(()));
}

fn a_client_that_keeps_reading_slowly_is_cut_off_when_memory_is_short() {
    let (_server, port) = serve_large_answers(Duration::from_secs(1));
    let (mut slow, mut part) = (leave_unread(port, 64 * MIB), vec![0; MIB / 2]);
    let mut read = 0;
    while Reply::read(leave_unread(port, MIB)).status == 503 {
        read += slow.read(&mut part).unwrap();
        std::thread::sleep(Duration::from_millis(50));
    }
    assert!(read + slow.read_to_end(&mut Vec::new()).unwrap_or(0) < 64 * MIB);
}

fn a_request_has_its_own_deadline_and_a_taken_port_fails_the_start() {
    let board = Board::new();
    let server = gated(numbers().http_port(0), &board);
    let (port, mut asked) = (server.http_address().unwrap(), body(&[1]));
    asked["parameters"] = json!({"timeout": 20_000});
    request(port, INFER, &[], asked.to_string().as_bytes()).refuses(504, &["gave up after 20ms"]);
    board.set(1, 1);
    drop(server);

    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap();
    assert_says(numbers().http_port(port.port()).fork(|_| Ok(())).unwrap_err(), &[&format!("cannot listen at {port}")]);
}
