//! Keeping a dataset in memory for other processes.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{self, Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::generation::Generation;
use super::live::Live;
use super::{MOST_CALLS, client, plain};
use crate::dataset::{Dataset, OpenOptions};
use crate::error::option_names::{ALLOW_GROUP, ALLOW_USER};
use crate::error::{Context, Error, Result};
use crate::graph::Graph;
use crate::ipc::{Hello, Status, StatusKind, answer};
use crate::os::ready::Stop;
use crate::os::socket::address::{self, Address, own_user};
use crate::os::socket::background::Background;
use crate::os::socket::connection::{Connection, Listener, PATIENCE};
use crate::os::sync::parallel::lock;
use crate::progress::Progress;
use crate::schema::{Domain, Key};
use crate::tensor::Tensor;

/// The key of a tensor that is shared alone.
const SHARED: &str = "tensor";
const RELOAD_TIMEOUT: Duration = Duration::from_secs(3600);

/// Serves a dataset to the processes that [attach](Dataset::attach) to it, from a thread, until it is
/// dropped.
///
/// By default all that it serves is frozen, so no client can harm it or another client. A mutable tensor is served
/// as a frozen copy, unless it is [live](HostBuilder::live).
///
/// ```
/// use hivemem::{Communities, Dataset, Host};
///
/// let host = Host::start(&Communities::new().nodes(500).generate()?)?;
/// assert_eq!(Dataset::attach(host.name())?.graph().num_nodes(), 500); // in any process
/// # Ok::<(), hivemem::Error>(())
/// ```
pub struct Host {
    server: Arc<Server>,
    thread: Background,
}

/// The options of a [`Host`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct HostBuilder {
    name: Option<String>,
    users: Vec<String>,
    user_groups: Vec<String>,
    on_disk: OnDisk,
    live: BTreeMap<Key, Live>,
    progress: Progress,
}

struct Server {
    address: Address,
    users: Vec<u32>,
    user_groups: Vec<u32>,
    folder: Option<PathBuf>,
    on_disk: OnDisk,
    live: BTreeMap<Key, Live>,
    current: Mutex<Arc<Generation>>,
    /// Held from reading a folder to publishing it, so that an older one never follows a newer.
    publishing: Mutex<()>,
}

/// Which tensors of a folder stay in their files.
#[derive(Clone, Debug, Default)]
struct OnDisk {
    names: Vec<String>,
    is_unverified: bool,
    memory_budget: Option<usize>,
}

impl OnDisk {
    fn open_options(&self) -> OpenOptions<'static> {
        let options = OpenOptions::new().verify_on_disk(!self.is_unverified);
        let options = options.memory_budget(self.memory_budget).for_the_machine();
        self.names.iter().map(String::as_str).fold(options, OpenOptions::on_disk)
    }
}

impl HostBuilder {
    /// The name that clients give, or with a slash, a socket's path. The default is generated.
    pub fn name(self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Lets in another user, given by name or ID.
    pub fn allow_user(mut self, user: &str) -> Self {
        self.users.push(user.into());
        self
    }

    /// Lets in the members of a group of users, given by name or ID.
    pub fn allow_group(mut self, group: &str) -> Self {
        self.user_groups.push(group.into());
        self
    }

    /// Has [`open`](Self::open) and reloads [leave the tensors of this name on disk](OpenOptions::on_disk).
    pub fn on_disk(mut self, name: &str) -> Self {
        self.on_disk.names.push(name.into());
        self
    }

    /// Whether clients [verify the rows of those tensors](OpenOptions::verify_on_disk), which is the default.
    pub fn verify_on_disk(mut self, verify: bool) -> Self {
        self.on_disk.is_unverified = !verify;
        self
    }

    /// The [memory that those tensors may take](OpenOptions::memory_budget). Clients share the rows that are kept.
    pub fn memory_budget(mut self, bytes: impl Into<Option<usize>>) -> Self {
        self.on_disk.memory_budget = bytes.into();
        self
    }

    /// Serves a mutable tensor's own memory, and not a copy, so that clients see each write at once. Every dataset that
    /// the host [publishes](Host::publish) must have this key.
    pub fn live(mut self, key: impl Into<Key>, access: Live) -> Self {
        self.live.insert(key.into(), access);
        self
    }

    /// Where to report the progress of [`open`](Self::open).
    pub fn progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    /// Serves `dataset`.
    pub fn start(&self, dataset: &Dataset) -> Result<Host> {
        self.serve(None, || Generation::hosted(dataset, 1, &self.live))
    }

    /// Serves one tensor [live](Self::live), with no graph, for [`Tensor::attach`].
    ///
    /// ```
    /// use hivemem::{DType, Host, Live, Tensor};
    ///
    /// let scores = Tensor::zeros(DType::F32, &[100])?;
    /// let host = Host::builder().share(&scores, Live::ReadOnly)?;
    /// let seen = Tensor::attach(host.name())?; // in any process
    /// scores.push(&[7], &[0.5f32])?;
    /// assert_eq!(seen.pull::<f32>(&[7])?, [0.5]);
    /// # Ok::<(), hivemem::Error>(())
    /// ```
    pub fn share(&self, tensor: &Tensor, access: Live) -> Result<Host> {
        let mut dataset = Dataset::new(Graph::from_edges(0, &[], &[])?);
        dataset.insert(SHARED, Domain::Other, tensor.clone())?;
        self.clone().live(SHARED, access).start(&dataset)
    }

    /// Serves the dataset in `folder`, which [`Host::reload`] then reads again.
    pub fn open(&self, folder: impl AsRef<Path>) -> Result<Host> {
        let folder = folder.as_ref();
        let absolute = path::absolute(folder).cannot_at("open", folder)?;
        self.serve(Some(absolute), || {
            let dataset = self.on_disk.open_options().progress(self.progress.clone()).open(folder)?;
            Generation::hosted(&dataset, 1, &self.live)
        })
    }

    fn serve(&self, folder: Option<PathBuf>, load: impl FnOnce() -> Result<Generation>) -> Result<Host> {
        let address = self.name.as_deref().map_or_else(|| Ok(Address::fresh("host")), Address::parse)?;
        let users = self.users.iter().map(|user| address::user_id(user)).collect::<Result<_>>()?;
        let user_groups = self.user_groups.iter().map(|group| address::user_group_id(group)).collect::<Result<_>>()?;
        // A name that is taken is refused before the load, and callers are not kept waiting during it.
        drop(Listener::bind(&address)?);
        let current = Mutex::new(Arc::new(load()?));
        let listener = Listener::bind(&address)?;
        let (on_disk, live) = (self.on_disk.clone(), self.live.clone());
        let server = Arc::new(Server {
            address,
            users,
            user_groups,
            folder,
            on_disk,
            live,
            current,
            publishing: Mutex::default(),
        });
        let shared = server.clone();
        Ok(Host { server, thread: Background::start("hivemem-host", move |stop| shared.listen(listener, stop))? })
    }
}

impl Host {
    /// Serves `dataset` to this user, under a generated name.
    pub fn start(dataset: &Dataset) -> Result<Self> {
        Self::builder().start(dataset)
    }

    /// A host with options.
    pub fn builder() -> HostBuilder {
        HostBuilder::default()
    }

    /// Has the host `name`, in any process of this user, read its folder again and publish that. It gives
    /// the new generation's number. If the folder cannot be read, the old generation stays.
    pub fn reload(name: &str) -> Result<u64> {
        Ok(client::call(&Address::parse(name)?)?.ask(&Hello::Reload, &[], RELOAD_TIMEOUT)??.0)
    }

    /// What clients attach to.
    pub fn name(&self) -> &str {
        self.server.address.text()
    }

    /// Serves `dataset` from now on, as one new generation, and gives its number. Clients keep the one
    /// that they have until they [refresh](super::Client::refresh). In a forked child it is an error.
    pub fn publish(&self, dataset: &Dataset) -> Result<u64> {
        if !self.thread.runs_here() {
            let name = &self.server.address;
            return Err(Error::bad_argument(format!(
                "only the process that started host {name} can publish, and not its children"
            )));
        }
        self.server.publish(|| Ok(dataset.clone()))
    }
}

impl Server {
    fn current(&self) -> Arc<Generation> {
        lock(&self.current).clone()
    }

    fn publish(&self, load: impl FnOnce() -> Result<Dataset>) -> Result<u64> {
        let _publishing = lock(&self.publishing);
        let number = self.current().description.number + 1;
        let generation = Arc::new(Generation::hosted(&load()?, number, &self.live)?);
        // Freeing the old one takes a while, so the lock is let go first.
        let old = std::mem::replace(&mut *lock(&self.current), generation);
        drop(old);
        Ok(number)
    }

    fn listen(&self, listener: Listener, stop: &Stop) {
        let talk = |link: Connection| self.talk(&link, stop).unwrap_or_else(|error| link.refuse(error));
        listener.answer_calls(stop, MOST_CALLS, |link| self.admit(link), talk);
    }

    fn admit(&self, link: &Connection) -> Result<()> {
        let user = link.user()?;
        let is_in_a_group =
            || link.user_groups().map(|groups| groups.iter().any(|group| self.user_groups.contains(group)));
        if user == own_user() || self.users.contains(&user) || is_in_a_group()? {
            return Ok(());
        }
        Err(Error::refused(format!(
            "host {} does not let in user {user}; start it with {ALLOW_USER} or {ALLOW_GROUP}",
            self.address
        )))
    }

    fn talk(&self, link: &Connection, stop: &Stop) -> Result<()> {
        let address = &self.address;
        if !link.await_frame(stop, PATIENCE)? {
            return Ok(());
        }
        if link.next_starts_with(plain::MAGIC) {
            return plain::answer(link, &self.current());
        }
        match link.question(stop, PATIENCE)?.map(|(hello, _)| hello) {
            None => Ok(()),
            Some(Hello::Join(_) | Hello::Expire(_)) => {
                Err(Error::refused(format!("{address} is a host, and no group")))
            }
            Some(Hello::Borrow { .. }) => Err(Error::refused(format!("{address} is a host, and serves no pickles"))),
            Some(Hello::Serve) => Err(Error::refused(format!("{address} is a host, and no servable"))),
            Some(Hello::Status) => {
                let current = self.current();
                let status = Status::new(StatusKind::Host, address, current.tensors.clone());
                answer(link, Status { generation: Some(current.description.number), ..status }, &[])
            }
            Some(Hello::Reload) if link.user()? != own_user() => {
                Err(Error::refused(format!("only its own user can reload host {address}")))
            }
            Some(Hello::Reload) => {
                let folder = self
                    .folder
                    .as_ref()
                    .ok_or_else(|| Error::refused(format!("host {address} has no folder to reload")))?;
                answer(link, self.publish(|| self.on_disk.open_options().open(folder))?, &[])
            }
            Some(Hello::Row { inode, id }) => answer(link, self.current().row(inode, id)?, &[]),
            // The call stays on this generation, whatever is published meanwhile.
            Some(Hello::Attach) => self.current().serve(link, stop),
        }
    }
}

impl Generation {
    /// Gives a caller the contents, and then each segment that it asks for.
    pub(super) fn serve(&self, link: &Connection, stop: &Stop) -> Result<()> {
        answer(link, &self.description, &[])?;
        let segments = self.descriptors();
        for _ in 0..segments.len() {
            let Some((number, _)) = link.question::<usize>(stop, PATIENCE)? else { break };
            let &(is_file, segment) = segments.get(number).ok_or_else(|| Error::refused("there is no such segment"))?;
            answer(link, is_file, &[segment])?;
        }
        Ok(())
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Host").field(&self.name()).finish()
    }
}
