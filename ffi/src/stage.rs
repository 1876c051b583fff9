//! A rank of a servable.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::ptr;
use std::thread::{self, ThreadId};

use hivemem::Result;
use hivemem::binding::{self, invalid};
use hivemem::serve::{Outputs, Servable, Stage};

use crate::arguments::Output;
use crate::array::hivemem_dtype;
use crate::caller::hivemem_arrays;
use crate::dataset::hivemem_dataset;
use crate::group::hivemem_rank;
use crate::guarded::Guarded;
use crate::servable::{declared, hivemem_servable};
use crate::status::{call_back, guard, hivemem_status};

/// A pipeline stage, as one of its ranks sees it.
pub struct hivemem_stage {
    /// It outlives this, which is only lent.
    stage: *const Stage<'static>,
    rank: hivemem_rank,
    group: hivemem_rank,
    /// That of the stage's function.
    thread: ThreadId,
}

impl hivemem_stage {
    /// Lends `stage` to a rank's function.
    pub fn run(stage: &Stage<'_>, body: impl FnOnce(&Self) -> MaybeUninit<hivemem_status>) -> Result<()> {
        let [rank, group] = [stage.rank(), stage.group()].map(|rank| hivemem_rank::new(binding::lend_rank(rank)));
        let lent = Self { stage: ptr::from_ref(stage).cast(), rank, group, thread: thread::current().id() };
        call_back("the stage's function", || body(&lent))
    }

    fn get(&self) -> Result<&Stage<'_>> {
        if thread::current().id() != self.thread {
            return Err(invalid("the stage was used from another thread; use it from the one that runs its function"));
        }
        // SAFETY: `run` borrows the stage for as long as `self` exists, and this is its thread.
        Ok(unsafe { &*self.stage })
    }
}

/// A stage's place in its servable.
#[repr(C)]
pub struct hivemem_stage_info {
    /// The stage's number, from 0.
    index: usize,
    /// This process among the stage's ranks, whose collectives wait for no other stage.
    rank: *const hivemem_rank,
    /// This process among all ranks, whose collectives are for loading.
    group: *const hivemem_rank,
    reserved: [u64; 4],
}

/// Where a stage puts what the next one gets or, in the last stage, the answer.
pub struct hivemem_outputs(Guarded<*mut Outputs>);

/// What a servable's rank runs: it loads its part of the model, and calls hivemem_stage_serve. It borrows `stage`.
pub type hivemem_stage_function =
    Option<unsafe extern "C" fn(stage: *const hivemem_stage, user: *mut c_void) -> MaybeUninit<hivemem_status>>;

/// Serves one batch. It borrows `inputs` and `outputs`.
pub type hivemem_batch_function = Option<
    unsafe extern "C" fn(
        inputs: *const hivemem_arrays,
        outputs: *mut hivemem_outputs,
        user: *mut c_void,
    ) -> MaybeUninit<hivemem_status>,
>;

/// Whether hivemem_server_launch has started this process, or one that started it, as a rank.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_servable_is_rank() -> bool {
    Servable::is_rank()
}

/// Runs `body` as a rank of the server that launched this process, until that stops. The two must declare the same
/// servable. From here on SIGTERM and SIGINT do not end this process, so that its server can drain.
///
/// Ownership: none. Threads: any, and `body` runs on the calling one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_servable_join(
    servable: *const hivemem_servable,
    body: hivemem_stage_function,
    user: *mut c_void,
) -> hivemem_status {
    guard(|| {
        let body = need!(body)?;
        // SAFETY: the declaration is the caller's, and the function gets what its type promises.
        unsafe { declared(servable)?.join(|stage| hivemem_stage::run(stage, |stage| body(stage, user))) }
    })
}

/// A stage's number and its ranks.
///
/// Ownership: the ranks last as long as `stage`. Threads: that of the stage's function.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_stage_describe(
    stage: Option<&hivemem_stage>,
    out: Option<&mut MaybeUninit<hivemem_stage_info>>,
) -> hivemem_status {
    guard(|| {
        let stage = need!(stage)?;
        need!(out)?.set(hivemem_stage_info {
            index: stage.get()?.index(),
            rank: &stage.rank,
            group: &stage.group,
            reserved: [0; 4],
        })
    })
}

/// The dataset of the host that the servable follows. One batch finds the same generation in every stage.
///
/// Ownership: the caller frees `*out`. Threads: that of the stage's function.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_stage_dataset(
    stage: Option<&hivemem_stage>,
    out: Option<&mut MaybeUninit<*mut hivemem_dataset>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(hivemem_dataset::new(need!(stage)?.get()?.dataset()?)))
}

/// The number of that generation.
///
/// Ownership: none. Threads: that of the stage's function.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_stage_generation(
    stage: Option<&hivemem_stage>,
    out: Option<&mut MaybeUninit<u64>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(need!(stage)?.get()?.generation()?))
}

/// Says that this rank is ready, and runs `function` on each batch until the server stops. If any rank's function
/// fails, the batch is run again in halves, until the requests that cause it fail alone. Between batches the call
/// uses the stage's `rank` itself, and its `group` if it follows a host.
///
/// Ownership: none. Threads: that of the stage's function.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_stage_serve(
    stage: Option<&hivemem_stage>,
    function: hivemem_batch_function,
    user: *mut c_void,
) -> hivemem_status {
    guard(|| {
        let (function, lent) = (need!(function)?, need!(stage)?);
        let stage = lent.get()?;
        // Serving runs collectives of its own, so C has the ranks only within `function`.
        let follows = stage.generation().is_ok();
        let mut _turns = Some((lent.rank.turn.write()?, follows.then(|| lent.group.turn.write()).transpose()?));
        stage.serve(|inputs, outputs| {
            let inputs = hivemem_arrays::new(inputs.clone());
            let mut outputs = hivemem_outputs(Guarded::new("the list of outputs", outputs));
            _turns = None;
            // SAFETY: the function gets what its type promises.
            let outcome = call_back("the batch function", || unsafe { function(&inputs, &mut outputs, user) });
            _turns = Some((lent.rank.turn.wait_to_write(), follows.then(|| lent.group.turn.wait_to_write())));
            outcome
        })
    })
}

/// Copies an output into shared memory. Only a stage's last rank is heard.
///
/// Ownership: the values are copied. Threads: exclusive `outputs`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_outputs_put(
    outputs: *mut hivemem_outputs,
    name: *const c_char,
    dtype: MaybeUninit<hivemem_dtype>,
    shape: *const usize,
    ndim: usize,
    values: *const c_void,
    len: usize,
) -> hivemem_status {
    guard(|| {
        let (mut held, dtype) = (need_changing!(outputs)?.0.write()?, hivemem_dtype::read(dtype)?);
        // SAFETY: `hivemem_stage_serve` borrows the outputs for as long as it lends them, and this call holds them.
        let outputs = unsafe { &mut **held };
        binding::put_output(outputs, text!(name)?, list!(shape, ndim)?, elements!(dtype, values, len)?)
    })
}

/// Like hivemem_outputs_put, for `count` strings.
///
/// Ownership: the texts are copied. Threads: exclusive `outputs`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_outputs_put_texts(
    outputs: *mut hivemem_outputs,
    name: *const c_char,
    shape: *const usize,
    ndim: usize,
    texts: *const *const c_char,
    count: usize,
) -> hivemem_status {
    guard(|| {
        let mut held = need_changing!(outputs)?.0.write()?;
        // SAFETY: `hivemem_stage_serve` borrows the outputs for as long as it lends them, and this call holds them.
        let outputs = unsafe { &mut **held };
        outputs.put_texts(text!(name)?, list!(shape, ndim)?, texts!(texts, count)?)
    })
}
