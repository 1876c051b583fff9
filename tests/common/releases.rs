//! A relay between two processes of this release, through which each seems to the other to be of another.

use std::os::fd::{AsRawFd, OwnedFd};
use std::thread;

use hivemem::Error;
use nix::sys::socket::{self, AddressFamily, Backlog, MsgFlags, SockFlag, SockType, UnixAddr};

use super::assert_says;

const OURS: &str = env!("CARGO_PKG_VERSION");
const OTHER: &str = "99.1.0-rc.2";

/// Has `call` reach the listener at `path` through the relay, whose path it gets. Both ends must refuse, and name
/// both releases.
pub fn assert_refused_across_releases(path: &str, call: impl FnOnce(&str) -> Error) {
    let (relay, listener) = (format!("{path}-relay"), open());
    socket::bind(listener.as_raw_fd(), &UnixAddr::new(&*relay).unwrap()).unwrap();
    socket::listen(&listener, Backlog::MAXCONN).unwrap();
    let address = UnixAddr::new(path).unwrap();
    let relaying = thread::spawn(move || {
        let (caller, server) = (socket::accept4(&listener, SockFlag::SOCK_CLOEXEC).unwrap(), open());
        socket::connect(server.as_raw_fd(), &address).unwrap();
        pass_on(&caller, &server);
        pass_on(&server, &caller)
    });
    let (error, answer) = (call(&relay), relaying.join().unwrap());
    let both = format!("has hivemem {OTHER}, and this process has hivemem {OURS}");
    assert_says(String::from_utf8_lossy(&answer), &[&format!("the caller {both}")]);
    assert!(matches!(error, Error::Refused { .. }), "{error}");
    assert_says(error, &[&format!("{relay:?} {both}")]);
}

fn open() -> OwnedFd {
    socket::socket(AddressFamily::Unix, SockType::SeqPacket, SockFlag::SOCK_CLOEXEC, None).unwrap()
}

/// Passes one frame on with the other release in its stamp, and gives the frame as it came.
fn pass_on(from: &OwnedFd, to: &OwnedFd) -> Vec<u8> {
    let mut frame = vec![0; 16 << 10];
    let len = socket::recv(from.as_raw_fd(), &mut frame, MsgFlags::empty()).unwrap();
    frame.truncate(len);
    let at = frame.windows(OURS.len()).position(|bytes| bytes == OURS.as_bytes()).expect("a release in the frame");
    let changed = [&frame[..at], OTHER.as_bytes(), &frame[at + OURS.len()..]].concat();
    socket::send(to.as_raw_fd(), &changed, MsgFlags::empty()).unwrap();
    frame
}
