//! SEQPACKET sockets that carry values and descriptors. No call here waits without a timeout.
//!
//! A frame is a [stamp], which names the sender's release, and a value encoded with `postcard`. A large
//! value travels in a frozen segment, whose descriptor then comes last.

use std::fs::{self, Permissions};
use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::sync::Arc;
use std::time::Duration;

use nix::errno::Errno;
use nix::libc;
use nix::sys::socket::{
    AddressFamily, Backlog, ControlMessage, MsgFlags, SockFlag, SockType, {self as sys},
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Context, Error, Result};
use crate::os::memory::segment::{Draft, Frozen};
use crate::os::process::Watch;
use crate::os::process::no_fork::NoFork;
use crate::os::socket::address::{Address, own_user};
use crate::os::socket::stamp;
use crate::os::sync::futex::Stopwatch;
use crate::os::sync::interrupt::Interrupts;
use crate::os::{descriptors, process, ready};

const LARGEST_FRAME: usize = 16 << 10;
const MOST_DESCRIPTORS: usize = 8;
const FLAGS: SockFlag = SockFlag::SOCK_CLOEXEC.union(SockFlag::SOCK_NONBLOCK);

/// How long a process that only answers questions may take.
pub(crate) const PATIENCE: Duration = Duration::from_secs(20);
/// How long a name at which nobody listens is waited for.
const LINGERING: Duration = Duration::from_secs(5);

fn open() -> nix::Result<OwnedFd> {
    descriptors::reserve_standard()?;
    sys::socket(AddressFamily::Unix, SockType::SeqPacket, FLAGS, None)
}

/// The descriptors in a control buffer that started as zeros. `nix` shows none of a list that was cut
/// short, and those that did come would stay open.
fn numbers_in(control: &[u8]) -> impl Iterator<Item = RawFd> {
    // A `cmsghdr` is the length, the level and the type.
    let (header, numbers) = control.split_at(size_of::<libc::cmsghdr>());
    let [len, _, level, kind]: [i32; 4] = bytemuck::pod_read_unaligned(header);
    let len = if (level, kind) == (libc::SOL_SOCKET, libc::SCM_RIGHTS) { len as usize - header.len() } else { 0 };
    numbers[..len].as_chunks().0.iter().map(|&number| RawFd::from_ne_bytes(number))
}

/// One end of a connection.
#[derive(Debug)]
pub(crate) struct Connection {
    socket: OwnedFd,
    /// What errors call the other end.
    peer: String,
    /// Whether descriptors, and with them large values, are taken from the other end.
    trusted: bool,
    /// The other end's process. A child of that could keep the socket open after its death.
    pub process: Option<Arc<Watch>>,
}

/// What a connection had to give.
pub(crate) enum Received<T> {
    Value(T, Vec<OwnedFd>),
    Nothing,
    Closed,
}

impl Connection {
    /// A connection for a fork: the parent's end, and the child's.
    pub fn pair() -> Result<[Self; 2]> {
        let open = |()| sys::socketpair(AddressFamily::Unix, SockType::SeqPacket, None, FLAGS);
        let ends = descriptors::reserve_standard().and_then(open).cannot("connect to a rank")?;
        Ok([Self::over(ends.0, "a rank"), Self::over(ends.1, "the supervisor")])
    }

    /// One end of a [pair](Self::pair), whose other end errors call `peer`.
    pub fn over(socket: OwnedFd, peer: &str) -> Self {
        Self { socket, peer: peer.into(), trusted: true, process: None }
    }

    /// Connects to a process that [may stand for](Address::check_holder) `user`, or gives `None` if nobody
    /// listens at the address.
    pub fn connect(address: &Address, user: u32) -> Result<Option<Self>> {
        let action = format!("connect to {address}");
        let (socket, place) = (open().cannot(&action)?, address.socket_address().cannot(&action)?);
        let mut stopwatch = Stopwatch::start();
        loop {
            match sys::connect(socket.as_raw_fd(), &place) {
                Ok(()) => break,
                Err(Errno::ECONNREFUSED | Errno::ENOENT) => return Ok(None),
                // Its queue of callers is full.
                Err(Errno::EAGAIN) if stopwatch.read() < PATIENCE => std::thread::sleep(Duration::from_millis(2)),
                Err(errno) => return Err(errno).cannot(action),
            }
        }
        let connection = Self { socket, peer: address.to_string(), trusted: true, process: None };
        address.check_holder(connection.user()?, user)?;
        Ok(Some(connection))
    }

    fn credentials(&self) -> Result<sys::UnixCredentials> {
        sys::getsockopt(&self.socket, sys::sockopt::PeerCredentials).cannot(format_args!("identify {}", self.peer))
    }

    /// The user of the other end, by the kernel's word.
    pub fn user(&self) -> Result<u32> {
        Ok(self.credentials()?.uid())
    }

    /// The process ID of the other end, which is 0 if that is outside this PID namespace.
    pub fn pid(&self) -> Result<u32> {
        Ok(self.credentials()?.pid() as u32)
    }

    /// All the user groups of the other end.
    pub fn user_groups(&self) -> Result<Vec<u32>> {
        // The most groups that a process can be in.
        let mut groups = vec![0u32; 1 << 16];
        let mut bytes = size_of_val(&groups[..]) as libc::socklen_t;
        // SAFETY: the kernel writes at most `bytes` to `groups`, and then their number to `bytes`.
        let status = unsafe {
            libc::getsockopt(
                self.socket.as_raw_fd(),
                libc::SOL_SOCKET,
                libc::SO_PEERGROUPS,
                groups.as_mut_ptr().cast(),
                &mut bytes,
            )
        };
        Errno::result(status).cannot(format_args!("identify {}", self.peer))?;
        groups.truncate(bytes as usize / size_of::<u32>());
        groups.push(self.credentials()?.gid());
        Ok(groups)
    }

    /// Sends without waiting. Each end has one frame under way at most, so there is always room.
    pub fn send(&self, value: &impl Serialize, descriptors: &[BorrowedFd<'_>]) -> Result<()> {
        let body = postcard::to_stdvec(value).map_err(Error::internal)?;
        let mut large = None;
        if stamp::LEN + body.len() > LARGEST_FRAME {
            let mut draft = Draft::new(body.len(), format_args!("a message to {}", self.peer))?;
            draft.bytes_mut()[..body.len()].copy_from_slice(&body);
            large = Some(draft.freeze()?);
        }
        let stamp = stamp::new(large.is_some());
        let descriptors = Vec::from_iter(descriptors.iter().copied().chain(large.as_ref().map(Frozen::descriptor)));
        self.send_parts(&[IoSlice::new(&stamp), IoSlice::new(if large.is_some() { &[] } else { &body })], &descriptors)
    }

    /// Sends a frame with no stamp, to a caller that is not hivemem.
    pub fn send_bytes(&self, frame: &[u8], descriptors: &[BorrowedFd<'_>]) -> Result<()> {
        self.send_parts(&[IoSlice::new(frame)], descriptors)
    }

    fn send_parts(&self, parts: &[IoSlice<'_>], descriptors: &[BorrowedFd<'_>]) -> Result<()> {
        let descriptors = Vec::from_iter(descriptors.iter().map(AsRawFd::as_raw_fd));
        let rights = Vec::from_iter((!descriptors.is_empty()).then_some(ControlMessage::ScmRights(&descriptors)));
        match sys::sendmsg::<()>(self.socket.as_raw_fd(), parts, &rights, MsgFlags::MSG_NOSIGNAL, None) {
            // The next receive finds the close, after any last word.
            Ok(_) | Err(Errno::EPIPE | Errno::ECONNRESET) => Ok(()),
            Err(errno) => Err(errno).cannot(format_args!("send to {}", self.peer)),
        }
    }

    /// Whether a frame is waiting that starts with these bytes.
    pub fn next_starts_with(&self, prefix: &[u8]) -> bool {
        let mut start = vec![0; prefix.len()];
        sys::recv(self.socket.as_raw_fd(), &mut start, MsgFlags::MSG_PEEK) == Ok(prefix.len()) && start == prefix
    }

    /// Takes a frame that has no stamp, or nothing if none is waiting.
    pub fn receive_bytes(&self) -> Result<Vec<u8>> {
        let frame = self.read().cannot(format_args!("receive from {}", self.peer))?;
        Ok(frame.map(|(bytes, _)| bytes).unwrap_or_default())
    }

    /// Receives without waiting.
    pub fn receive<T: DeserializeOwned>(&self) -> Result<Received<T>> {
        let Some((frame, mut descriptors)) = self.read().cannot(format_args!("receive from {}", self.peer))? else {
            return Ok(Received::Nothing);
        };
        if frame.is_empty() {
            return Ok(Received::Closed);
        }
        let foreign = || stamp::foreign(&self.peer);
        let stamp::Contents { is_large, body } = stamp::check(&frame, &self.peer)?;
        let large = is_large.then(|| Frozen::map(descriptors.pop().ok_or_else(foreign)?)).transpose()?;
        let value = postcard::from_bytes(large.as_ref().map_or(body, Frozen::bytes)).map_err(|_| foreign())?;
        Ok(Received::Value(value, descriptors))
    }

    fn read(&self) -> io::Result<Option<(Vec<u8>, Vec<OwnedFd>)>> {
        let (mut frame, mut rights) = (vec![0; LARGEST_FRAME], nix::cmsg_space!([i32; MOST_DESCRIPTORS]));
        let (len, flags) = loop {
            let (parts, rights) = (&mut [IoSliceMut::new(&mut frame)], self.trusted.then_some(&mut rights[..]));
            match sys::recvmsg::<()>(self.socket.as_raw_fd(), parts, rights, MsgFlags::MSG_CMSG_CLOEXEC) {
                Ok(message) => break (message.bytes, message.flags),
                Err(Errno::EAGAIN) => return Ok(None),
                // A reset is reported once, ahead of the frames that came before it.
                Err(Errno::EINTR | Errno::ECONNRESET) => {}
                Err(errno) => return Err(errno.into()),
            }
        };
        // SAFETY: the descriptors are new, so nothing else owns them.
        let received = Vec::from_iter(numbers_in(&rights).map(|number| unsafe { OwnedFd::from_raw_fd(number) }));
        // The kernel cuts the descriptors short where this process may open no more.
        if flags.contains(MsgFlags::MSG_CTRUNC) {
            return Err(Errno::EMFILE.into());
        }
        frame.truncate(len);
        Ok(Some((frame, received.into_iter().map(descriptors::above_standard).collect::<io::Result<_>>()?)))
    }

    /// Sends a question, and waits for an answer that is a `Result<T>`. The outer error is the
    /// connection's own, after which it is of no more use.
    pub fn ask<T: DeserializeOwned>(
        &self,
        question: &impl Serialize,
        descriptors: &[BorrowedFd<'_>],
        timeout: Duration,
    ) -> Result<Result<(T, Vec<OwnedFd>)>> {
        self.send(question, descriptors)?;
        self.hear(timeout)
    }

    /// The second half of [`ask`](Self::ask).
    pub fn hear<T: DeserializeOwned>(&self, timeout: Duration) -> Result<Result<(T, Vec<OwnedFd>)>> {
        let (mut stopwatch, mut interrupts) = (Stopwatch::start(), Interrupts::default());
        loop {
            interrupts.check(stopwatch.read())?;
            let Some(left) = timeout.checked_sub(stopwatch.read()) else {
                return Err(Error::Timeout { what: format!("{} to answer", self.peer), after: timeout });
            };
            let watched = Vec::from_iter([self.as_fd()].into_iter().chain(self.process.as_deref().map(Watch::as_fd)));
            let has_ended = ready::wait(&watched, left.min(Stopwatch::LONGEST_SLEEP))?.contains(&1);
            match self.receive::<Result<T>>()? {
                Received::Value(answer, descriptors) => return Ok(answer.map(|value| (value, descriptors))),
                Received::Nothing if !has_ended => {}
                _ => return Err(Error::Gone { what: self.peer.clone() }),
            }
        }
    }

    /// Answers with an error. The asker may be gone, which is its own affair.
    pub fn refuse(&self, error: Error) {
        let _ = self.send(&Err::<(), _>(error), &[]);
    }
}

impl AsFd for Connection {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

/// A bound address. Dropping it, in the process that bound it, frees the address.
#[derive(Debug)]
pub(crate) struct Listener {
    socket: NoFork,
    /// Given up for a moment where no other descriptor is left, so that a caller can be told why.
    spare: Option<OwnedFd>,
    address: Address,
    process: u32,
}

impl Listener {
    pub fn bind(address: &Address) -> Result<Self> {
        let action = format!("listen at {address}");
        if address.user() != own_user() {
            return Err(Error::bad_argument(format!("cannot {action}, which names another user")));
        }
        let (socket, place) = (NoFork::new(open().cannot(&action)?), address.socket_address().cannot(&action)?);
        let is_idle =
            || open().cannot(&action).map(|probe| sys::connect(probe.as_raw_fd(), &place) == Err(Errno::ECONNREFUSED));
        // A killed process leaves its socket's file behind.
        if let Some(path) =
            address.path().filter(|path| fs::symlink_metadata(path).is_ok_and(|m| m.file_type().is_socket()))
            && is_idle()?
        {
            fs::remove_file(path).cannot(&action)?;
        }
        let mut stopwatch = Stopwatch::start();
        loop {
            match sys::bind(socket.as_fd().as_raw_fd(), &place) {
                // A child that some thread is starting holds a dropped listener's name until it runs.
                Err(Errno::EADDRINUSE) if address.path().is_none() && is_idle()? && stopwatch.read() < LINGERING => {
                    std::thread::sleep(Duration::from_millis(2));
                }
                Err(Errno::EADDRINUSE) => {
                    let kinds =
                        if address.path().is_some() { "a file, group or host at" } else { "a group or host named" };
                    return Err(Error::already_exists(format!("{kinds} {address}")));
                }
                bound => break bound.cannot(&action)?,
            }
        }
        let mut listener = Self { socket, spare: None, address: address.clone(), process: process::current() };
        listener.spare = Some(descriptors::placeholder().cannot(&action)?);
        // Who gets in is decided by user ID, as it is for a name, and the refused are told why.
        address
            .path()
            .map_or(Ok(()), |path| fs::set_permissions(path, Permissions::from_mode(0o666)))
            .cannot(&action)?;
        sys::listen(&listener.socket, Backlog::MAXCONN).cannot(action)?;
        Ok(listener)
    }

    /// The next caller, if one is waiting.
    pub fn accept(&self) -> Result<Option<Connection>> {
        let socket = match descriptors::reserve_standard().and_then(|()| sys::accept4(&self.socket, FLAGS)) {
            Ok(socket) => socket,
            Err(Errno::EAGAIN | Errno::EINTR | Errno::ECONNABORTED) => return Ok(None),
            Err(errno) => return Err(errno).cannot(format_args!("take a call at {}", self.address)),
        };
        let connection = Connection { socket, peer: "the caller".into(), trusted: false, process: None };
        Ok(Some(Connection { trusted: connection.user()? == own_user(), ..connection }))
    }

    /// Answers the next caller with the error that keeps it from being accepted.
    pub(in crate::os) fn turn_away(&mut self, error: Error) {
        self.spare = None;
        self.accept().into_iter().flatten().for_each(|connection| connection.refuse(error.clone()));
        self.spare = descriptors::placeholder().ok();
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if self.process == process::current() {
            // Callers are then refused, though a child may still have a copy.
            let _ = sys::shutdown(self.socket.as_fd().as_raw_fd(), sys::Shutdown::Both);
            let _ = self.address.path().map(fs::remove_file);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_of_any_size_arrive_with_their_descriptors() {
        let [near, far] = Connection::pair().unwrap();
        for len in [0, LARGEST_FRAME - stamp::LEN - 2, LARGEST_FRAME - stamp::LEN - 1, 3 << 20] {
            near.send(&vec![7u8; len], &[near.as_fd(), far.as_fd()]).unwrap();
            let Ok(Received::<Vec<u8>>::Value(value, descriptors)) = far.receive() else { panic!("{len}") };
            assert!(value == vec![7; len] && descriptors.len() == 2);
        }
        assert!(matches!(far.receive::<u8>(), Ok(Received::Nothing)));
    }

    #[test]
    fn a_name_is_free_again_though_a_copy_of_its_listener_lingers() {
        let address = Address::fresh("test");
        let listener = Listener::bind(&address).unwrap();
        assert!(matches!(Listener::bind(&address), Err(Error::AlreadyExists { .. })));
        let copy = listener.as_fd().try_clone_to_owned().unwrap();
        drop(listener);
        assert!(Connection::connect(&address, own_user()).unwrap().is_none());
        std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(50));
            drop(copy);
        });
        Listener::bind(&address).unwrap();
    }

    #[test]
    fn a_refusal_is_heard_though_the_question_was_not() {
        let [near, far] = Connection::pair().unwrap();
        near.send(&0, &[]).unwrap();
        far.refuse(Error::other("no"));
        drop(far);
        assert_eq!(near.ask::<u8>(&1, &[], PATIENCE).unwrap().unwrap_err(), Error::other("no"));
    }
}
