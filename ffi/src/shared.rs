//! A store's collectives.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use hivemem::binding;
use hivemem::{DType, Init, Key, NewTensor, Result, Store, Tensor};

use crate::arguments::Builder;
use crate::array::hivemem_dtype;
use crate::group::hivemem_rank;
use crate::keys::hivemem_key;
use crate::policy::hivemem_policy;
use crate::rows::check_dtype;
use crate::status::{call_back, guard, hivemem_status};
use crate::store::hivemem_store;
use crate::tensor::hivemem_tensor;

/// What a new tensor's rows start as. A random row follows from the seed and its ID alone.
#[repr(i32)]
#[derive(Clone, Copy)]
pub enum hivemem_init {
    /// Zeros or, for an embedding, the standard normal distribution with seed 0.
    HIVEMEM_INIT_DEFAULT = 0,
    /// Every element is `value`.
    HIVEMEM_INIT_CONSTANT = 1,
    /// Floats from `low` to `high`.
    HIVEMEM_INIT_UNIFORM = 2,
    /// Floats with a `mean` and a `deviation`.
    HIVEMEM_INIT_NORMAL = 3,
    /// The rows of `source`.
    HIVEMEM_INIT_COPY = 4,
    /// What `function` writes.
    HIVEMEM_INIT_FUNCTION = 5,
}

#[derive(Debug, PartialEq)]
pub enum Start {
    Default,
    Constant,
    Uniform,
    Normal,
    Copy,
    Function,
}

choices!(hivemem_init => Start {
    HIVEMEM_INIT_DEFAULT => Start::Default, HIVEMEM_INIT_CONSTANT => Start::Constant,
    HIVEMEM_INIT_UNIFORM => Start::Uniform, HIVEMEM_INIT_NORMAL => Start::Normal,
    HIVEMEM_INIT_COPY => Start::Copy, HIVEMEM_INIT_FUNCTION => Start::Function,
});

/// Writes the zeroed `rows`, of `len` elements in all, for some IDs that this rank owns. It runs on the calling
/// thread, as often as it takes, and its calls of the store or of the rank's collectives are refused.
pub type hivemem_init_function = Option<
    unsafe extern "C" fn(
        ids: *const i64,
        count: usize,
        rows: *mut c_void,
        len: usize,
        user: *mut c_void,
    ) -> MaybeUninit<hivemem_status>,
>;

/// The options of a tensor that ranks make together.
#[repr(C)]
pub struct hivemem_data_options {
    size: usize,
    init: MaybeUninit<hivemem_init>,
    /// Leaves it out of the keys of graph data, as befits an optimizer's state.
    not_graph_data: bool,
    /// Who owns each row. The default is even ranges.
    policy: *const hivemem_policy,
    value: f64,
    low: f64,
    high: f64,
    mean: f64,
    deviation: f64,
    random_seed: u64,
    source: *const hivemem_tensor,
    function: hivemem_init_function,
    user: *mut c_void,
}

/// What [`hivemem_data_options`] ask for.
pub struct Data<'a> {
    pub init: Option<Init<'a>>,
    pub policy: Option<&'a hivemem::Policy>,
    pub graph_data: bool,
}

pub unsafe fn data<'a>(options: *const hivemem_data_options, dtype: DType) -> Result<Data<'a>> {
    let options = options!(options)?;
    // SAFETY: by the header's rules, a handle is null or valid.
    let (policy, source) = unsafe { (options.policy.as_ref(), options.source.as_ref()) };
    let init = match hivemem_init::read(options.init)? {
        Start::Default => None,
        Start::Constant => Some(Init::constant(options.value)),
        Start::Uniform => Some(Init::uniform(options.low, options.high, options.random_seed)),
        Start::Normal => Some(Init::normal(options.mean, options.deviation, options.random_seed)),
        Start::Copy => Some(Init::copy_of(&need!(source)?.0)),
        Start::Function => {
            let (function, user) = (need!(options.function)?, options.user);
            Some(binding::init_with(dtype, move |ids, rows| {
                let (len, rows) = (rows.len() / dtype.size(), rows.as_mut_ptr().cast());
                // SAFETY: the function gets what its type promises.
                call_back("the init function", || unsafe { function(ids.as_ptr(), ids.len(), rows, len, user) })
            }))
        }
    };
    Ok(Data { init, policy: policy.map(|policy| &policy.0), graph_data: !options.not_graph_data })
}

/// A collective that makes a mutable tensor, of which each rank initialises the rows that it owns. `group` and
/// `options` may be NULL.
///
/// Ownership: the store holds the tensor. Threads: exclusive `store` and `rank`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_store_init_data(
    store: *mut hivemem_store,
    rank: Option<&hivemem_rank>,
    group: *const c_char,
    name: *const c_char,
    dtype: MaybeUninit<hivemem_dtype>,
    shape: *const usize,
    ndim: usize,
    options: *const hivemem_data_options,
) -> hivemem_status {
    guard(|| {
        let (rank, (mut store, key, new)) = need!(rank)?.checking(|_| {
            let dtype = hivemem_dtype::read(dtype)?;
            // SAFETY: the options are the caller's.
            let Data { init, policy, graph_data } = unsafe { data(options, dtype) }?;
            let new = NewTensor::new(dtype, list!(shape, ndim)?).graph_data(graph_data);
            Ok((
                need_changing!(store)?.0.write()?,
                key!(group, name)?,
                new.with(init, NewTensor::init).with(policy, NewTensor::policy),
            ))
        })?;
        store.init_data(&rank, key, new)
    })
}

/// A collective that makes a mutable tensor of the ranks' slices, end to end in rank order. `shape` is that of this
/// rank's slice, whose rows it owns. `group` may be NULL.
///
/// Ownership: the values are copied. Threads: exclusive `store` and `rank`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_store_put(
    store: *mut hivemem_store,
    rank: Option<&hivemem_rank>,
    group: *const c_char,
    name: *const c_char,
    dtype: MaybeUninit<hivemem_dtype>,
    shape: *const usize,
    ndim: usize,
    values: *const c_void,
    len: usize,
) -> hivemem_status {
    guard(|| {
        let (rank, (mut store, key, shape, values)) = need!(rank)?.checking(|_| {
            let dtype = hivemem_dtype::read(dtype)?;
            Ok((
                need_changing!(store)?.0.write()?,
                key!(group, name)?,
                list!(shape, ndim)?,
                elements!(dtype, values, len)?,
            ))
        })?;
        binding::put(&mut store, &rank, key, shape, values)
    })
}

/// A collective that maps the tensors which ranks have made together, in whatever role, and that this store lacks. It
/// drops those that were deleted.
///
/// Ownership: the store holds the tensors. Threads: exclusive `store` and `rank`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_store_map_shared_data(
    store: *mut hivemem_store,
    rank: Option<&hivemem_rank>,
) -> hivemem_status {
    guard(|| {
        let (rank, mut store) = need!(rank)?.checking(|_| need_changing!(store)?.0.write())?;
        store.map_shared_data(&rank)
    })
}

/// A collective of the ranks that made a tensor, which takes it out of their stores. `group` may be NULL.
///
/// Ownership: other handles to it stay valid. Threads: exclusive `store` and `rank`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_store_delete_data(
    store: *mut hivemem_store,
    rank: Option<&hivemem_rank>,
    group: *const c_char,
    name: *const c_char,
) -> hivemem_status {
    guard(|| {
        let (rank, (mut store, key)) =
            need!(rank)?.checking(|_| Ok((need_changing!(store)?.0.write()?, key!(group, name)?)))?;
        store.delete_data(&rank, key)
    })
}

/// A collective of the ranks that made a tensor, after which nobody can write it. `group` may be NULL.
///
/// Ownership: no process may hold another handle, array or mapping of it. Threads: exclusive `store` and `rank`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_store_freeze(
    store: *mut hivemem_store,
    rank: Option<&hivemem_rank>,
    group: *const c_char,
    name: *const c_char,
) -> hivemem_status {
    guard(|| {
        let (rank, (mut store, key)) =
            need!(rank)?.checking(|_| Ok((need_changing!(store)?.0.write()?, key!(group, name)?)))?;
        store.freeze(&rank, key)
    })
}

/// A collective of the ranks that made `result`, which sets it to the bitwise OR of `a` and `b`.
///
/// Ownership: none. Threads: exclusive `rank`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_store_union(
    store: Option<&hivemem_store>,
    rank: Option<&hivemem_rank>,
    a: Option<&hivemem_key>,
    b: Option<&hivemem_key>,
    result: Option<&hivemem_key>,
) -> hivemem_status {
    guard(|| {
        // SAFETY: the keys are the caller's.
        let (rank, (store, a, b, result)) = need!(rank)?.checking(|_| unsafe {
            Ok((need!(store)?.0.read()?, need!(a)?.read()?, need!(b)?.read()?, need!(result)?.read()?))
        })?;
        store.union(&rank, a, b, result)
    })
}

/// A collective that saves the first rank's mutable tensors. A kill leaves the old checkpoint or the new one, whole.
/// Tensors of other keys stay in the folder. One of the same key is replaced if this store saved it or restored
/// it, and is otherwise HIVEMEM_ERROR_ALREADY_EXISTS.
///
/// Ownership: none. Threads: exclusive `rank`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_store_checkpoint(
    store: Option<&hivemem_store>,
    rank: Option<&hivemem_rank>,
    folder: *const c_char,
) -> hivemem_status {
    guard(|| {
        let (rank, (store, folder)) = need!(rank)?.checking(|_| Ok((need!(store)?.0.read()?, path!(folder)?)))?;
        store.checkpoint(&rank, folder)
    })
}

/// Like hivemem_store_checkpoint, but it replaces the tensors of its keys whoever saved them, and a damaged checkpoint
/// as a whole.
///
/// Ownership: none. Threads: exclusive `rank`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_store_force_checkpoint(
    store: Option<&hivemem_store>,
    rank: Option<&hivemem_rank>,
    folder: *const c_char,
) -> hivemem_status {
    guard(|| {
        let (rank, (store, folder)) = need!(rank)?.checking(|_| Ok((need!(store)?.0.read()?, path!(folder)?)))?;
        store.force_checkpoint(&rank, folder)
    })
}

/// A collective that overwrites the mutable tensors with those of a checkpoint, from a group of any size. It restores
/// everything or nothing, and mends torn rows.
///
/// Ownership: none. Threads: exclusive `rank`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_store_restore(
    store: Option<&hivemem_store>,
    rank: Option<&hivemem_rank>,
    folder: *const c_char,
) -> hivemem_status {
    guard(|| {
        let (rank, (store, folder)) = need!(rank)?.checking(|_| Ok((need!(store)?.0.read()?, path!(folder)?)))?;
        store.restore(&rank, folder)
    })
}

/// Fills the zeroed `rows`, of `len` elements in all. It borrows the tensor, on which no handler runs.
pub type hivemem_pull_handler = Option<
    unsafe extern "C" fn(
        tensor: *const hivemem_tensor,
        ids: *const i64,
        count: usize,
        rows: *mut c_void,
        len: usize,
        user: *mut c_void,
    ) -> MaybeUninit<hivemem_status>,
>;

/// Applies the pushed `rows`, of `len` elements in all. It borrows the tensor, on which no handler runs.
pub type hivemem_push_handler = Option<
    unsafe extern "C" fn(
        tensor: *const hivemem_tensor,
        ids: *const i64,
        count: usize,
        rows: *const c_void,
        len: usize,
        user: *mut c_void,
    ) -> MaybeUninit<hivemem_status>,
>;

/// Frees a callback's `user`.
pub type hivemem_release_function = Option<unsafe extern "C" fn(user: *mut c_void)>;

/// A callback's `user`, which is released with the callback.
pub struct User(pub *mut c_void, pub hivemem_release_function);

// SAFETY: the header says that a callback which is kept, and its release, may run on any thread.
unsafe impl Send for User {}
// SAFETY: likewise.
unsafe impl Sync for User {}

impl User {
    pub fn pointer(&self) -> *mut c_void {
        self.0
    }
}

impl Drop for User {
    fn drop(&mut self) {
        if let Some(release) = self.1 {
            // SAFETY: it gets its own pointer, once.
            unsafe { release(self.0) };
        }
    }
}

/// A missing tensor is left to the collective, which tells every rank.
fn check_handler(store: &Store, key: &Key, dtype: MaybeUninit<hivemem_dtype>) -> Result<()> {
    let dtype = hivemem_dtype::read(dtype)?;
    store.tensor(key).map_or(Ok(()), |tensor| check_dtype(tensor, dtype))
}

/// A collective after which pulls of a tensor through this store, and through handles taken from it later, call
/// `handler`. On the shared transport it runs in the caller, and on the channel transport at the rows' owner.
/// `group` and `release` may be NULL.
///
/// Ownership: `release` gets `user` once, when the handler is gone, even if this call fails.
/// Threads: exclusive `store` and `rank`. The handler may run on any threads at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_store_set_pull_handler(
    store: *mut hivemem_store,
    rank: Option<&hivemem_rank>,
    group: *const c_char,
    name: *const c_char,
    dtype: MaybeUninit<hivemem_dtype>,
    handler: hivemem_pull_handler,
    user: *mut c_void,
    release: hivemem_release_function,
) -> hivemem_status {
    let user = User(user, release);
    guard(|| {
        let (rank, (mut store, key, handler)) = need!(rank)?.checking(|_| {
            let (store, key, handler) = (need_changing!(store)?.0.write()?, key!(group, name)?, need!(handler)?);
            check_handler(&store, &key, dtype).map(|()| (store, key, handler))
        })?;
        binding::set_pull_handler(&mut store, &rank, key, move |tensor: &Tensor, ids, rows| {
            let (lent, len, rows) = (hivemem_tensor(tensor.clone()), ids.len() * tensor.row_len(), rows.as_mut_ptr());
            // SAFETY: the function gets what its type promises.
            let call = || unsafe { handler(&lent, ids.as_ptr(), ids.len(), rows.cast(), len, user.pointer()) };
            call_back("the pull handler", call)
        })
    })
}

/// Like hivemem_store_set_pull_handler, for pushes. hivemem_tensor_modify keeps handlers that run at once from losing
/// each other's changes. `group` and `release` may be NULL.
///
/// Ownership: `release` gets `user` once, when the handler is gone, even if this call fails.
/// Threads: exclusive `store` and `rank`. The handler may run on any threads at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_store_set_push_handler(
    store: *mut hivemem_store,
    rank: Option<&hivemem_rank>,
    group: *const c_char,
    name: *const c_char,
    dtype: MaybeUninit<hivemem_dtype>,
    handler: hivemem_push_handler,
    user: *mut c_void,
    release: hivemem_release_function,
) -> hivemem_status {
    let user = User(user, release);
    guard(|| {
        let (rank, (mut store, key, handler)) = need!(rank)?.checking(|_| {
            let (store, key, handler) = (need_changing!(store)?.0.write()?, key!(group, name)?, need!(handler)?);
            check_handler(&store, &key, dtype).map(|()| (store, key, handler))
        })?;
        binding::set_push_handler(&mut store, &rank, key, move |tensor: &Tensor, ids, rows| {
            let (lent, len, rows) = (hivemem_tensor(tensor.clone()), ids.len() * tensor.row_len(), rows.as_ptr());
            // SAFETY: the function gets what its type promises.
            let call = || unsafe { handler(&lent, ids.as_ptr(), ids.len(), rows.cast(), len, user.pointer()) };
            call_back("the push handler", call)
        })
    })
}
