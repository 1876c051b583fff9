//! Where a group or a host listens: an abstract Unix socket for each user and name, or a path.

use std::fmt;
use std::path::{Path, PathBuf};

use nix::sys::socket::UnixAddr;
use nix::unistd::{Group, Uid, User, geteuid};

use crate::error::{Context, Error, Result};
use crate::random;

const PREFIX: &str = "hivemem";
const LONGEST_NAME: usize = 80;
const LONGEST_PATH: usize = 107;
const ROOT: u32 = 0;

#[derive(Clone, Debug)]
pub(crate) struct Address {
    /// As the user wrote it.
    text: String,
    /// The user who is expected to listen there.
    user: u32,
    place: Place,
}

#[derive(Clone, Debug)]
enum Place {
    Abstract(String),
    Path(PathBuf),
}

impl Address {
    /// A name, or a path, which has a slash. `@USER` follows one that is another user's.
    pub fn parse(text: &str) -> Result<Self> {
        if text.contains('/') {
            // A path may have an `@` of its own, so only one that a user follows ends it.
            let owned = text.rsplit_once('@').filter(|(_, user)| !user.contains('/'));
            let owned = owned.and_then(|(path, user)| Some((path, user_id(user).ok()?)));
            let (path, user) = owned.unwrap_or((text, own_user()));
            if path.len() > LONGEST_PATH || path.contains('\0') {
                return Err(Error::bad_argument(format!(
                    "a socket's path has at most {LONGEST_PATH} bytes and no NUL: {text:?}"
                )));
            }
            return Ok(Self { text: text.into(), user, place: Place::Path(path.into()) });
        }
        let (name, user) = text.split_once('@').map_or((text, None), |(name, user)| (name, Some(user)));
        if name.is_empty() || name.len() > LONGEST_NAME || name.contains(|c: char| c.is_whitespace() || c.is_control())
        {
            return Err(Error::bad_argument(format!(
                "a name has from 1 to {LONGEST_NAME} bytes and no spaces, unlike {name:?}"
            )));
        }
        let user = user.map_or(Ok(own_user()), user_id)?;
        Ok(Self { text: text.into(), user, place: Place::Abstract(name.into()) })
    }

    /// A name of this user's that nobody has.
    pub fn fresh(kind: &str) -> Self {
        let name = format!("{kind}-{}-{:08x}", std::process::id(), random::fresh() as u32);
        Self { text: name.clone(), user: own_user(), place: Place::Abstract(name) }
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

    pub(in crate::os) fn path(&self) -> Option<&Path> {
        if let Place::Path(path) = &self.place { Some(path) } else { None }
    }

    /// The user whom it names, or else this one.
    pub fn user(&self) -> u32 {
        self.user
    }

    /// Fails unless `holder`, who listens here, may stand for `user`. Anyone can bind any abstract name, or a path
    /// in a shared folder. At a path, root and this user are trusted too.
    pub(in crate::os) fn check_holder(&self, holder: u32, user: u32) -> Result<()> {
        let cure = match self.path() {
            _ if holder == user => return Ok(()),
            Some(_) if holder == ROOT || holder == own_user() => return Ok(()),
            Some(path) if user == self.user => {
                format!("; to trust that user's host, give \"{}@{holder}\"", path.display())
            }
            _ => String::new(),
        };
        Err(Error::refused(format!("{self} is held by user {holder}, and not by user {user}{cure}")))
    }

    pub(in crate::os) fn socket_address(&self) -> nix::Result<UnixAddr> {
        match &self.place {
            Place::Abstract(name) => UnixAddr::new_abstract(format!("{PREFIX}/{}/{name}", self.user).as_bytes()),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_user_after_the_last_at_sign_is_no_part_of_a_path() {
        for (text, path, user) in [
            ("/run/a@7", "/run/a", 7),
            ("./a@7@root", "./a@7", ROOT),
            ("/run/user@7/a", "/run/user@7/a", own_user()),
            ("/run/a@v2.sock", "/run/a@v2.sock", own_user()),
        ] {
            let address = Address::parse(text).unwrap();
            assert_eq!((address.path(), address.user()), (Some(Path::new(path)), user));
        }
    }

    #[test]
    fn a_path_is_trusted_in_the_hands_of_this_user_root_and_the_user_whom_it_names() {
        let (named, stranger) = (own_user() + 1, own_user() + 2);
        let trusted = |text: &str| {
            let address = Address::parse(text).unwrap();
            [own_user(), ROOT, named, stranger].map(|holder| address.check_holder(holder, address.user()).is_ok())
        };
        assert_eq!(trusted("./a"), [true, true, false, false]);
        assert_eq!(trusted(&format!("./a@{named}")), [true, true, true, false]);
        assert_eq!(trusted(&format!("a@{named}")), [false, false, true, false]);
    }
}
