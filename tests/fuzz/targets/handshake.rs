//! The first frame that a coordinator or a host gets, and the answer that a caller gets. Both listeners go on
//! answering, and the caller gets an error. An odd first byte puts a true stamp ahead of the rest.
#![no_main]

use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::LazyLock;
use std::time::Duration;
use std::{iter, thread};

use hivemem::{Communities, Dataset, Group, Host, Status};
use nix::errno::Errno;
use nix::sys::socket::{self, AddressFamily, Backlog, MsgFlags, SockFlag, SockType, UnixAddr};

struct Listeners {
    /// Those of a group, a host, and `impostor`.
    paths: [String; 3],
    impostor: OwnedFd,
    stamp: Vec<u8>,
}

static LISTENERS: LazyLock<Listeners> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap().keep();
    let paths = ["group", "host", "impostor"].map(|name| folder.join(name).to_str().unwrap().to_owned());
    std::mem::forget(Group::builder(1).rank(0).join(&paths[0]).unwrap());
    let data = Communities::new().nodes(100).generate().unwrap();
    std::mem::forget(Host::builder().name(&paths[1]).start(&data).unwrap());
    let impostor = open();
    socket::bind(impostor.as_raw_fd(), &UnixAddr::new(&*paths[2]).unwrap()).unwrap();
    socket::listen(&impostor, Backlog::MAXCONN).unwrap();
    let mut stamp = ask(&paths[0], b"?");
    // The release starts at byte 12, and ends in a NUL.
    stamp.truncate(13 + stamp[12..].iter().position(|&byte| byte == 0).unwrap());
    Listeners { paths, impostor, stamp }
});

fn open() -> OwnedFd {
    socket::socket(AddressFamily::Unix, SockType::SeqPacket, SockFlag::empty(), None).unwrap()
}

fn receive(connection: &OwnedFd) -> Vec<u8> {
    let mut frame = vec![0; 1 << 14];
    let len = socket::recv(connection.as_raw_fd(), &mut frame, MsgFlags::empty()).unwrap_or(0);
    frame[..len].to_vec()
}

fn ask(path: &str, frame: &[u8]) -> Vec<u8> {
    let connection = open();
    socket::connect(connection.as_raw_fd(), &UnixAddr::new(path).unwrap()).unwrap();
    socket::send(connection.as_raw_fd(), frame, MsgFlags::MSG_NOSIGNAL).unwrap();
    receive(&connection)
}

/// Gives `frame` as the answer to the first question of `call`.
fn answer<T: Send>(impostor: &OwnedFd, frame: &[u8], call: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| {
        let caller = scope.spawn(call);
        // The fuzzer's own alarm interrupts it.
        let connection =
            iter::repeat_with(|| socket::accept(impostor)).find(|connection| !matches!(connection, Err(Errno::EINTR)));
        let connection = connection.unwrap().unwrap();
        receive(&connection);
        let _ = socket::send(connection.as_raw_fd(), frame, MsgFlags::MSG_NOSIGNAL);
        drop(connection);
        caller.join().unwrap()
    })
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Listeners { paths: [group, host, other], impostor, stamp } = &*LISTENERS;
    let Some((&first, rest)) = bytes.split_first() else { return };
    let frame = [if first % 2 == 1 { &stamp[..] } else { &[] }, rest].concat();
    for path in [group, host] {
        ask(path, &frame);
        assert_eq!(Status::of(path).unwrap().pid, std::process::id());
    }
    let options = Group::builder(2).rank(1).join_timeout(Duration::ZERO);
    assert!(answer(impostor, &frame, || options.join(other).is_err()));
    let _ = answer(impostor, &frame, || Status::of(other).is_err());
    let _ = answer(impostor, &frame, || Dataset::attach(other).is_err());
});
