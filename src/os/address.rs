//! Where a group or a host listens: an abstract Unix socket for each user and name, or a path.

use std::fmt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::sys::socket::UnixAddr;
use nix::unistd::{Group, Uid, User, geteuid};

use crate::error::{Context, Error, Result};
use crate::random;

const PREFIX: &str = "hivemem";
const LONGEST_NAME: usize = 80;
const LONGEST_PATH: usize = 107;

#[derive(Clone, Debug)]
pub(crate) struct Address {
    /// As the user wrote it.
    text: String,
    place: Place,
}

#[derive(Clone, Debug)]
enum Place {
    Abstract { user: u32, name: String },
    Path(PathBuf),
}

impl Address {
    /// `NAME`, `NAME@USER` for another user's, or a path, which has a slash.
    pub fn parse(text: &str) -> Result<Self> {
        if text.contains('/') {
            if text.len() > LONGEST_PATH || text.contains('\0') {
                return Err(Error::invalid(format!(
                    "a socket's path has at most {LONGEST_PATH} bytes and no NUL: {text:?}"
                )));
            }
            return Ok(Self { text: text.into(), place: Place::Path(text.into()) });
        }
        let (name, user) = text.split_once('@').map_or((text, None), |(name, user)| (name, Some(user)));
        if name.is_empty() || name.len() > LONGEST_NAME || name.contains(|c: char| c.is_whitespace() || c.is_control())
        {
            return Err(Error::invalid(format!(
                "a name has from 1 to {LONGEST_NAME} bytes and no spaces, unlike {name:?}"
            )));
        }
        let user = user.map_or(Ok(own_user()), user_id)?;
        Ok(Self { text: text.into(), place: Place::Abstract { user, name: name.into() } })
    }

    /// A name of this user's that nobody has.
    pub fn fresh(kind: &str) -> Self {
        let name = format!("{kind}-{}-{:08x}", std::process::id(), random::fresh() as u32);
        Self { text: name.clone(), place: Place::Abstract { user: own_user(), name } }
    }

    /// The names at which this user's processes listen.
    pub fn listening() -> Result<Vec<Self>> {
        // Other programs' socket names need not be text.
        let table = std::fs::read("/proc/net/unix").cannot("list the sockets")?;
        let prefix = format!(" @{PREFIX}/{}/", own_user());
        let table = String::from_utf8_lossy(&table);
        let names =
            std::collections::BTreeSet::from_iter(table.lines().filter_map(|line| Some(line.split_once(&prefix)?.1)));
        Ok(names
            .into_iter()
            .filter(|name| !name.contains(['/', '@']))
            .filter_map(|name| Self::parse(name).ok())
            .collect())
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub(super) fn path(&self) -> Option<&Path> {
        if let Place::Path(path) = &self.place { Some(path) } else { None }
    }

    /// The user who may listen here. Anyone can bind any abstract name, so callers compare.
    pub fn user(&self) -> u32 {
        match &self.place {
            Place::Abstract { user, .. } => *user,
            Place::Path(path) => path.metadata().map_or(own_user(), |metadata| metadata.uid()),
        }
    }

    pub(super) fn socket_address(&self) -> nix::Result<UnixAddr> {
        match &self.place {
            Place::Abstract { user, name } => UnixAddr::new_abstract(format!("{PREFIX}/{user}/{name}").as_bytes()),
            Place::Path(path) => UnixAddr::new(path),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.text)
    }
}

pub(crate) fn own_user() -> u32 {
    geteuid().as_raw()
}

/// The ID of a user, given by name or by number.
pub(crate) fn user_id(user: &str) -> Result<u32> {
    let found = User::from_name(user).ok().flatten().map(|user| Uid::as_raw(user.uid));
    found.or(user.parse().ok()).ok_or_else(|| Error::not_found(format!("user {user:?}"), [""; 0]))
}

/// The ID of a group of users, given by name or by number.
pub(crate) fn user_group_id(group: &str) -> Result<u32> {
    let found = Group::from_name(group).ok().flatten().map(|group| group.gid.as_raw());
    found.or(group.parse().ok()).ok_or_else(|| Error::not_found(format!("user group {group:?}"), [""; 0]))
}
