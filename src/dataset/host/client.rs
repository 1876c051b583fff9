//! Attaching to a hosted dataset.

use super::generation::{Description, only_key};
use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::ipc::Hello;
use crate::os::socket::address::Address;
use crate::os::socket::connection::{Connection, PATIENCE};
use crate::tensor::{AskOwner, Tensor};

/// A [hosted](super::Host) dataset, and the way to its later generations.
///
/// A client holds no connection and no thread. What it has mapped stays valid, whatever becomes of the
/// host.
#[derive(Clone, Debug)]
pub struct Client {
    address: Address,
    dataset: Dataset,
    generation: u64,
    id: u64,
}

pub(super) fn call(address: &Address) -> Result<Connection> {
    Connection::connect(address, address.user())?.ok_or_else(|| Error::not_found(format!("host {address}"), [""; 0]))
}

/// A host that has ended, or that serves another tensor by now, copies no row.
fn owner_at(address: Address, inode: u64) -> AskOwner {
    Box::new(move |id, row| {
        let Ok(link) = call(&address) else { return Ok(false) };
        match link.ask::<Vec<u8>>(&Hello::Row { inode, id }, &[], PATIENCE) {
            Ok(Ok((bytes, _))) if bytes.len() == row.len() => {
                row.copy_from_slice(&bytes);
                Ok(true)
            }
            Ok(_) | Err(Error::Gone { .. } | Error::Timeout { .. }) => Ok(false),
            Err(error) => Err(error),
        }
    })
}

impl Client {
    /// Maps the dataset of the host `name`, with no copy. A name with a slash is a socket's path.
    ///
    /// Another user's host is `NAME@USER` or `PATH@USER`. A path that anyone but that user, this one or root
    /// listens at is refused.
    pub fn attach(name: &str) -> Result<Self> {
        Self::ask_for(&Hello::Attach, name)
    }

    /// Maps what the [lender](super::Lender) `name` has lent.
    pub(crate) fn borrow(name: &str, loan: u64, in_transit: bool) -> Result<Self> {
        Self::ask_for(&Hello::Borrow { loan, in_transit }, name)
    }

    fn ask_for(hello: &Hello, name: &str) -> Result<Self> {
        let address = Address::parse(name)?;
        let link = call(&address)?;
        let description = link.ask(hello, &[], PATIENCE)??.0;
        Self::map(address, &link, description)
    }

    fn map(address: Address, link: &Connection, description: Description) -> Result<Self> {
        let segment = |number: usize| {
            let (is_file, mut descriptors) = link.ask(&number, &[], PATIENCE)??;
            Ok((is_file, descriptors.pop().ok_or_else(|| Error::refused("a segment did not come"))?))
        };
        let (generation, id) = (description.number, description.id);
        let dataset = description.into_dataset(segment, |inode| owner_at(address.clone(), inode))?;
        Ok(Self { address, dataset, generation, id })
    }

    /// The generation that this client is on.
    pub fn dataset(&self) -> &Dataset {
        &self.dataset
    }

    /// Its number, from 1.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    /// What tells this generation from any other, of any host.
    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    /// The [ID](Self::id) of what the host `name` serves now. Nothing is mapped.
    pub(crate) fn current_id(name: &str) -> Result<u64> {
        Ok(call(&Address::parse(name)?)?.ask::<Description>(&Hello::Attach, &[], PATIENCE)??.0.id)
    }

    /// Moves to the host's current generation, whole, and says whether that is another. After an error,
    /// the client is where it was.
    pub fn refresh(&mut self) -> Result<bool> {
        let link = call(&self.address)?;
        let description: Description = link.ask(&Hello::Attach, &[], PATIENCE)??.0;
        let is_new = description.id != self.id;
        if is_new {
            *self = Self::map(self.address.clone(), &link, description)?;
        }
        Ok(is_new)
    }
}

impl Dataset {
    /// The current dataset of the host `name`. [`Client`] can follow its reloads too.
    pub fn attach(name: &str) -> Result<Self> {
        Client::attach(name).map(|client| client.dataset)
    }
}

impl Tensor {
    /// The tensor that the host `name` [shares](super::HostBuilder::share), or the only one of its dataset.
    pub fn attach(name: &str) -> Result<Self> {
        let dataset = Dataset::attach(name)?;
        let key = only_key(dataset.store().keys().cloned().collect())?;
        Ok(dataset.tensor(key)?.clone().labelled(format_args!("the tensor of host {name:?}")))
    }
}
