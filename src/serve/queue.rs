//! The requests that wait, and how they are joined into batches.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use super::arrays::Arrays;
use super::blame;
use super::signature::Interface;
use crate::error::{Error, Result};

pub(super) type Reply = Box<dyn FnOnce(Result<Arrays>) + Send>;

/// Its holder still wants the answer. It keeps its own deadline, and then drops this.
pub(super) struct Ticket(Arc<()>);

pub(super) struct Request {
    pub inputs: Arrays,
    pub rows: usize,
    pub reply: Reply,
    ticket: Weak<()>,
    since: Instant,
    /// The most requests in its batch, which halves each time that one fails.
    most_in_batch: usize,
}

impl Request {
    pub fn new(inputs: Arrays, rows: usize, reply: Reply) -> (Self, Ticket) {
        let ticket = Ticket(Arc::new(()));
        let (since, most_in_batch) = (Instant::now(), usize::MAX);
        (Self { inputs, rows, reply, ticket: Arc::downgrade(&ticket.0), since, most_in_batch }, ticket)
    }

    fn bytes(&self) -> usize {
        self.inputs.bytes()
    }
}

#[derive(Default)]
pub(super) struct Queue {
    requests: VecDeque<Request>,
    bytes: usize,
    /// What new requests are told, once none is taken.
    pub closed: Option<Error>,
}

pub(super) enum Next {
    Batch(Vec<Request>),
    /// A batch is due after this long, unless it fills before.
    Wait(Duration),
}

impl Queue {
    pub fn len(&self) -> usize {
        self.requests.len()
    }

    pub fn push(&mut self, request: Request, most: usize, most_bytes: usize) -> Result<()> {
        self.closed.clone().map_or(Ok(()), Err)?;
        let bytes = request.bytes();
        let is_full = |queue: &Self| queue.len() >= most || (queue.len() > 0 && queue.bytes + bytes > most_bytes);
        if is_full(self) && is_full(self.without_the_abandoned()) {
            let (len, size) = (self.len(), bytesize::ByteSize(self.bytes as u64));
            return Err(Error::unavailable(format!(
                "the queue is full, with {len} requests of {size}; try again later"
            )));
        }
        self.bytes += bytes;
        self.requests.push_back(request);
        Ok(())
    }

    pub fn without_the_abandoned(&mut self) -> &mut Self {
        self.requests.retain(|request| {
            let is_wanted = request.ticket.strong_count() > 0;
            self.bytes -= if is_wanted { 0 } else { request.bytes() };
            is_wanted
        });
        self
    }

    /// The oldest request, with those like it that fit, if that batch is full or due.
    pub fn next(&mut self, interface: &Interface, max_wait: Duration) -> Next {
        let Some(first) = self.without_the_abandoned().requests.front() else { return Next::Wait(Duration::MAX) };
        let mut left = max_wait.saturating_sub(first.since.elapsed());
        let (first, mut chosen, mut rows) = (&self.requests[0], vec![0], self.requests[0].rows);
        if self.closed.is_some() || first.most_in_batch != usize::MAX {
            left = Duration::ZERO;
        }
        for (at, request) in self.requests.iter().enumerate().skip(1) {
            if rows == interface.max_batch_size || chosen.len() == first.most_in_batch {
                break;
            }
            if request.most_in_batch == first.most_in_batch && interface.are_alike(&first.inputs, &request.inputs) {
                if rows + request.rows > interface.max_batch_size {
                    left = Duration::ZERO;
                    break;
                }
                rows += request.rows;
                chosen.push(at);
            }
        }
        if rows < interface.max_batch_size && !left.is_zero() {
            return Next::Wait(left);
        }
        let taken = chosen.iter().enumerate().filter_map(|(earlier, at)| self.requests.remove(at - earlier));
        let batch = Vec::from_iter(taken);
        self.bytes -= batch.iter().map(Request::bytes).sum::<usize>();
        Next::Batch(batch)
    }

    /// Fails a batch of one. A larger one is tried again in halves, ahead of all else.
    pub fn blame(&mut self, mut batch: Vec<Request>, error: Error) {
        let most_in_batch = batch.len().div_ceil(2);
        if batch.len() == 1 {
            let Request { inputs, reply, .. } = batch.remove(0);
            return reply(Err(blame::for_request(error, &inputs)));
        }
        for request in batch.into_iter().rev() {
            self.bytes += request.bytes();
            self.requests.push_front(Request { most_in_batch, ..request });
        }
    }

    /// Fails all that wait, and all that are to come.
    pub fn fail(&mut self, error: Error) {
        self.requests.drain(..).for_each(|request| (request.reply)(Err(error.clone())));
        (self.bytes, self.closed) = (0, Some(error));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::DType;
    use crate::serve::Servable;

    /// Each request has rows that hold its position, and a key that has no batch dimension.
    fn queue_of(requests: &[(usize, u8)]) -> (Queue, Vec<Ticket>) {
        let mut queue = Queue::default();
        let push = |(position, &(rows, key)): (usize, &(usize, u8))| {
            let inputs = Arrays::new().with("x", &[rows], &vec![position as u8; rows]).unwrap();
            let (request, ticket) = Request::new(inputs.with("key", &[], &[key]).unwrap(), rows, Box::new(drop));
            queue.push(request, 100, 100).map(|()| ticket).unwrap()
        };
        let tickets = requests.iter().enumerate().map(push).collect();
        (queue, tickets)
    }

    fn next(queue: &mut Queue, max_wait: Duration) -> Option<Vec<Request>> {
        let servable = Servable::new("a").input("x", DType::U8, []).input("key", DType::U8, []);
        let interface = Interface::new(&servable.without_batch_dim_inputs([1]).signature, 4);
        if let Next::Batch(batch) = queue.next(&interface, max_wait) { Some(batch) } else { None }
    }

    fn batches(queue: &mut Queue, max_wait: Duration) -> Vec<Vec<u8>> {
        let position = |request: &Request| request.inputs.get("x").unwrap().as_bytes()[0];
        std::iter::from_fn(|| next(queue, max_wait)).map(|batch| batch.iter().map(position).collect()).collect()
    }

    #[test]
    fn a_batch_has_the_oldest_requests_that_are_alike_and_fit_and_only_a_short_one_waits() {
        let (mut queue, mut tickets) = queue_of(&[(1, 7), (4, 8), (2, 7), (1, 7), (2, 7), (1, 7)]);
        tickets.remove(3);
        assert_eq!(batches(&mut queue, Duration::from_secs(3600)), [vec![0, 2], vec![1]]);
        assert_eq!(batches(&mut queue, Duration::ZERO), [[4, 5]]);
        assert_eq!(queue.bytes, 0);
    }

    #[test]
    fn a_failed_batch_comes_back_in_halves_that_wait_for_no_others() {
        let (mut queue, _tickets) = queue_of(&[(1, 7), (1, 7), (1, 7), (2, 7)]);
        let batch = next(&mut queue, Duration::ZERO).unwrap();
        queue.blame(batch, Error::other("no"));
        assert_eq!(batches(&mut queue, Duration::from_secs(3600)), [vec![0, 1], vec![2]]);
    }

    #[test]
    fn a_full_queue_refuses_until_a_request_is_abandoned() {
        let (mut queue, mut tickets) = queue_of(&[(1, 7), (1, 7)]);
        let another = || Request::new(Arrays::new().with("x", &[1], &[0u8]).unwrap(), 1, Box::new(drop)).0;
        assert!(queue.push(another(), 2, 100).is_err() && queue.push(another(), 100, 4).is_err());
        tickets.pop();
        queue.push(another(), 2, 4).unwrap();
    }
}
