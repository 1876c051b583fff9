// hivemem: one copy of a graph and its tensors in shared memory, for a group of processes.
//
// `make header` generates this file from ffi/src. The manual is docs/c.md. These rules hold throughout:
//
// - A function that can fail returns a status, and hivemem_last_error has the message. It writes its outputs
//   only on success, unless its comment says otherwise.
// - NULL is an error, except where a comment says "may be NULL", for a list of no items, and for `user`, which is
//   only passed on to a callback. Freeing NULL does nothing.
// - Arguments are borrowed for the call alone, unless a comment says otherwise. Handles may be freed in any order.
// - A tensor's key is a `group`, which is a node or edge type or else NULL, and a `name`. Names are UTF-8.
// - `len` and `capacity` count elements. An input has exactly the right length, and an output at least that.
// - An options struct starts with its `size`. Zero is the default of every other field.
// - Threads: "any" is any number at once. "exclusive `x`" is any thread, while no other call uses `x`. Of two
//   calls that clash, the later one does nothing and gives HIVEMEM_ERROR_INVALID. Free a handle after its last call.
// - A forked child may use and free its copy of any handle. What only the parent can do gives HIVEMEM_ERROR_INVALID.
// - A callback returns to its caller: it does not throw or jump out.

#ifndef HIVEMEM_H
#define HIVEMEM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// As in dlpack.h.
struct DLManagedTensor;
struct DLManagedTensorVersioned;

// The release of this header. The soname has the major number, and changes only if the ABI breaks.
#define HIVEMEM_VERSION_MAJOR 0

#define HIVEMEM_VERSION_MINOR 1

#define HIVEMEM_VERSION_PATCH 0

// The release as one number that rises.
#define HIVEMEM_VERSION (((HIVEMEM_VERSION_MAJOR * 1000000) + (HIVEMEM_VERSION_MINOR * 1000)) + HIVEMEM_VERSION_PATCH)

// The most axes that a view can describe. DLPack has no such limit.
#define HIVEMEM_MAX_AXES 8

// As a loader's `workers`: the thread that asks for a batch makes it.
#define HIVEMEM_NO_WORKERS -1

// As a servable's `max_restarts`: the server gives up when a rank first dies.
#define HIVEMEM_NO_RESTARTS -1

// In the place of a declared array's dtype, it says that the array holds text.
#define HIVEMEM_TEXT 64

// How a call ended. The numbers never change, and later releases may add more.
enum hivemem_status
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    HIVEMEM_OK = 0,
    // A callback's own error, or a bug in hivemem.
    HIVEMEM_ERROR_OTHER = 1,
    // An argument is NULL, or breaks a rule.
    HIVEMEM_ERROR_INVALID = 2,
    // The operating system refused a call.
    HIVEMEM_ERROR_OS = 3,
    HIVEMEM_ERROR_OUT_OF_MEMORY = 4,
    HIVEMEM_ERROR_NOT_FOUND = 5,
    HIVEMEM_ERROR_ALREADY_EXISTS = 6,
    HIVEMEM_ERROR_WRONG_DTYPE = 7,
    // A length or a shape does not fit, or a buffer is too short.
    HIVEMEM_ERROR_WRONG_SHAPE = 8,
    // An ID is negative or too large.
    HIVEMEM_ERROR_OUT_OF_RANGE = 9,
    // The tensor is frozen, or its owner has shared it as read-only.
    HIVEMEM_ERROR_FROZEN = 10,
    HIVEMEM_ERROR_NOT_FROZEN = 11,
    // The channel transport has spread the tensor's rows over the ranks.
    HIVEMEM_ERROR_ELSEWHERE = 12,
    // A process died while it held a row lock.
    HIVEMEM_ERROR_TORN_ROW = 13,
    HIVEMEM_ERROR_BAD_FILE = 14,
    HIVEMEM_ERROR_BAD_LINE = 15,
    // The other process is of another user or release.
    HIVEMEM_ERROR_REFUSED = 16,
    // A host or a coordinator has ended.
    HIVEMEM_ERROR_GONE = 17,
    // A process with several threads tried to fork a group.
    HIVEMEM_ERROR_THREADED = 18,
    // A rank died, failed or left early. Its group is poisoned.
    HIVEMEM_ERROR_RANK_FAILED = 19,
    HIVEMEM_ERROR_SAMPLER_FAILED = 20,
    // Two ranks called different collectives. Their group is poisoned.
    HIVEMEM_ERROR_COLLECTIVE_MISMATCH = 21,
    HIVEMEM_ERROR_TIMEOUT = 22,
    // A service cannot take the request now.
    HIVEMEM_ERROR_UNAVAILABLE = 23,
    // A test's rank has skipped the test.
    HIVEMEM_ERROR_SKIPPED = 24,
    // An assertion has failed in a test's rank.
    HIVEMEM_ERROR_ASSERTION = 25,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum hivemem_status hivemem_status;
#else
typedef int32_t hivemem_status;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// The type of an array's elements.
enum hivemem_dtype
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // One byte. hivemem writes 0 or 1, and reads any other as 1.
    HIVEMEM_BOOL = 1,
    HIVEMEM_U8 = 2,
    HIVEMEM_I8 = 3,
    HIVEMEM_I16 = 4,
    HIVEMEM_I32 = 5,
    HIVEMEM_I64 = 6,
    HIVEMEM_F16 = 7,
    HIVEMEM_BF16 = 8,
    HIVEMEM_F32 = 9,
    HIVEMEM_F64 = 10,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum hivemem_dtype hivemem_dtype;
#else
typedef int32_t hivemem_dtype;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// How a push changes the rows that are there.
enum hivemem_update
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // Of repeated IDs, the last wins.
    HIVEMEM_UPDATE_ASSIGN = 0,
    // Integers wrap, and booleans are ORed.
    HIVEMEM_UPDATE_ADD = 1,
    HIVEMEM_UPDATE_MIN = 2,
    HIVEMEM_UPDATE_MAX = 3,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum hivemem_update hivemem_update;
#else
typedef int32_t hivemem_update;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// How a group's ranks reach the tensors that they make together. Both have the same API.
enum hivemem_transport
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // That of the group which is joined, or else shared.
    HIVEMEM_TRANSPORT_DEFAULT = 0,
    // Every rank maps every tensor whole.
    HIVEMEM_TRANSPORT_SHARED = 1,
    // Each rank maps only the rows that it owns, so those tensors have no views or segments.
    HIVEMEM_TRANSPORT_CHANNEL = 2,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum hivemem_transport hivemem_transport;
#else
typedef int32_t hivemem_transport;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// How an all-reduce combines the ranks' values.
enum hivemem_reduce
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // Integers wrap, and booleans are ORed.
    HIVEMEM_REDUCE_SUM = 0,
    // For floats only.
    HIVEMEM_REDUCE_MEAN = 1,
    HIVEMEM_REDUCE_MIN = 2,
    HIVEMEM_REDUCE_MAX = 3,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum hivemem_reduce hivemem_reduce;
#else
typedef int32_t hivemem_reduce;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What a new tensor's rows start as. A random row follows from the seed and its ID alone.
enum hivemem_init
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // Zeros or, for an embedding, the standard normal distribution with seed 0.
    HIVEMEM_INIT_DEFAULT = 0,
    // Every element is `value`.
    HIVEMEM_INIT_CONSTANT = 1,
    // Floats from `low` to `high`.
    HIVEMEM_INIT_UNIFORM = 2,
    // Floats with a `mean` and a `deviation`.
    HIVEMEM_INIT_NORMAL = 3,
    // The rows of `source`.
    HIVEMEM_INIT_COPY = 4,
    // What `function` writes.
    HIVEMEM_INIT_FUNCTION = 5,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum hivemem_init hivemem_init;
#else
typedef int32_t hivemem_init;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// How an embedding's rows follow their gradients.
enum hivemem_optimizer
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    HIVEMEM_OPTIMIZER_ADAM = 0,
    HIVEMEM_OPTIMIZER_ADAM_W = 1,
    HIVEMEM_OPTIMIZER_SGD = 2,
    HIVEMEM_OPTIMIZER_ADAGRAD = 3,
    HIVEMEM_OPTIMIZER_RMS_PROP = 4,
    // Adam as torch.optim.SparseAdam computes it, which counts steps for the whole table and not for each row.
    HIVEMEM_OPTIMIZER_SPARSE_ADAM = 5,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum hivemem_optimizer hivemem_optimizer;
#else
typedef int32_t hivemem_optimizer;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What becomes of several gradients for one row in one step.
enum hivemem_duplicates
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // They are summed within each rank and averaged over all ranks, as in PyTorch's DistributedDataParallel.
    HIVEMEM_DUPLICATES_MEAN_OF_RANKS = 0,
    // They are averaged, from whichever ranks and calls, as in DGL.
    HIVEMEM_DUPLICATES_MEAN = 1,
    HIVEMEM_DUPLICATES_SUM = 2,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum hivemem_duplicates hivemem_duplicates;
#else
typedef int32_t hivemem_duplicates;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// How the rows of a node's neighbours are combined.
enum hivemem_aggregate
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    HIVEMEM_AGGREGATE_SUM = 0,
    HIVEMEM_AGGREGATE_MEAN = 1,
    HIVEMEM_AGGREGATE_MAX = 2,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum hivemem_aggregate hivemem_aggregate;
#else
typedef int32_t hivemem_aggregate;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What the rows of a tensor stand for.
enum hivemem_domain
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // Anything else, such as a list of training nodes.
    HIVEMEM_DOMAIN_OTHER = 0,
    HIVEMEM_DOMAIN_NODE = 1,
    HIVEMEM_DOMAIN_EDGE = 2,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum hivemem_domain hivemem_domain;
#else
typedef int32_t hivemem_domain;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What a host's clients may do with a tensor that it serves live.
enum hivemem_live
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // They see every write. The kernel keeps them from writing, and from holding up a writer.
    HIVEMEM_LIVE_READ_ONLY = 0,
    // They push too.
    HIVEMEM_LIVE_WRITABLE = 1,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum hivemem_live hivemem_live;
#else
typedef int32_t hivemem_live;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// How the parts are chosen.
enum hivemem_method
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // METIS for up to 4 million nodes and edges together, and clustered for more.
    HIVEMEM_METHOD_AUTO = 0,
    HIVEMEM_METHOD_METIS = 1,
    // Label propagation, then METIS on what is left, then refinement.
    HIVEMEM_METHOD_CLUSTERED = 2,
    HIVEMEM_METHOD_RANDOM = 3,
    HIVEMEM_METHOD_RANGE = 4,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum hivemem_method hivemem_method;
#else
typedef int32_t hivemem_method;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Which of a node's edges lead to its neighbours.
enum hivemem_direction
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    HIVEMEM_DIRECTION_IN = 0,
    HIVEMEM_DIRECTION_OUT = 1,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum hivemem_direction hivemem_direction;
#else
typedef int32_t hivemem_direction;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Which edges a batch has.
enum hivemem_subgraph_type
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // Those that were sampled.
    HIVEMEM_SUBGRAPH_DIRECTIONAL = 0,
    // Those and their reverses.
    HIVEMEM_SUBGRAPH_BIDIRECTIONAL = 1,
    // All the graph's edges between the sampled nodes.
    HIVEMEM_SUBGRAPH_INDUCED = 2,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum hivemem_subgraph_type hivemem_subgraph_type;
#else
typedef int32_t hivemem_subgraph_type;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// How temporal sampling chooses among the edges that are early enough.
enum hivemem_temporal_strategy
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    HIVEMEM_TEMPORAL_UNIFORM = 0,
    HIVEMEM_TEMPORAL_LAST = 1,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum hivemem_temporal_strategy hivemem_temporal_strategy;
#else
typedef int32_t hivemem_temporal_strategy;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Which edges a link loader keeps out of a batch.
enum hivemem_exclude
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // The seed links and their reverses. Where edges have times, the earlier ones between their nodes stay.
    HIVEMEM_EXCLUDE_ANSWERS = 0,
    // Every edge of the seeds' type from a seed's source to its destination.
    HIVEMEM_EXCLUDE_SEEDS = 1,
    // Those, and the edges of the reverse type that run back.
    HIVEMEM_EXCLUDE_SEEDS_AND_REVERSES = 2,
    // None, as in PyG.
    HIVEMEM_EXCLUDE_NOTHING = 3,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum hivemem_exclude hivemem_exclude;
#else
typedef int32_t hivemem_exclude;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// One of a batch's arrays, by PyG's name. IDs and counts are HIVEMEM_I64.
enum hivemem_field
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // Of a node type: the nodes' IDs in the graph, seeds first.
    HIVEMEM_N_ID = 0,
    // Of a node type, in a disjoint batch: the seed that each node belongs to.
    HIVEMEM_BATCH = 1,
    // Of a node type: the number of seeds, and then the number that each hop added.
    HIVEMEM_NUM_SAMPLED_NODES = 2,
    // Of an edge type: sources and destinations as positions among the batch's nodes, in shape [2, edges].
    HIVEMEM_EDGE_INDEX = 3,
    // Of an edge type: the edges' IDs in the graph.
    HIVEMEM_E_ID = 4,
    // Of an edge type: the number that each hop added.
    HIVEMEM_NUM_SAMPLED_EDGES = 5,
    // Each seed's position among the loader's seeds or, where those are a mask, its ID.
    HIVEMEM_INPUT_ID = 6,
    // In temporal sampling.
    HIVEMEM_SEED_TIME = 7,
    // The seed links and then the binary negatives, in shape [2, links].
    HIVEMEM_EDGE_LABEL_INDEX = 8,
    // A row for each of those, where there are labels or binary negatives.
    HIVEMEM_EDGE_LABEL = 9,
    // With triplet negatives: each seed's source, its destination, and its row of negative destinations.
    HIVEMEM_SRC_INDEX = 10,
    HIVEMEM_DST_POS_INDEX = 11,
    HIVEMEM_DST_NEG_INDEX = 12,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum hivemem_field hivemem_field;
#else
typedef int32_t hivemem_field;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Whether a table has a row of column names.
enum hivemem_header
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    HIVEMEM_HEADER_AUTO = 0,
    HIVEMEM_HEADER_YES = 1,
    HIVEMEM_HEADER_NO = 2,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum hivemem_header hivemem_header;
#else
typedef int32_t hivemem_header;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// The format of an import's sources.
enum hivemem_format
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // It is told by their content or their endings.
    HIVEMEM_FORMAT_AUTO = 0,
    HIVEMEM_FORMAT_TEXT = 1,
    HIVEMEM_FORMAT_PARQUET = 2,
    HIVEMEM_FORMAT_MTX = 3,
    HIVEMEM_FORMAT_METIS = 4,
    HIVEMEM_FORMAT_ARRAYS = 5,
    HIVEMEM_FORMAT_OGB = 6,
    HIVEMEM_FORMAT_GRAPHBOLT = 7,
    HIVEMEM_FORMAT_GRAPHML = 8,
    HIVEMEM_FORMAT_TU = 9,
    HIVEMEM_FORMAT_GNN_BENCHMARK = 10,
    HIVEMEM_FORMAT_HETEROPHILOUS = 11,
    // A folder that DGL's partition_graph wrote.
    HIVEMEM_FORMAT_DGL = 12,
    // A YAML schema of related tables, or their folder.
    HIVEMEM_FORMAT_TABLES = 13,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum hivemem_format hivemem_format;
#else
typedef int32_t hivemem_format;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// How the IDs in tables become the numbers of nodes.
enum hivemem_id_rule
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // Keeps integers if at least 90% of those up to the greatest are in use, and renumbers otherwise.
    HIVEMEM_IDS_AUTO = 0,
    HIVEMEM_IDS_KEEP = 1,
    HIVEMEM_IDS_RENUMBER = 2,
    // Renumbers, and takes every ID as text.
    HIVEMEM_IDS_TEXT = 3,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum hivemem_id_rule hivemem_id_rule;
#else
typedef int32_t hivemem_id_rule;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Elements together with whatever keeps them alive: a tensor, a batch, or memory of their own.
typedef struct hivemem_array hivemem_array;

// The named arrays of a request, of a servable's batch or of an answer. They are read-only.
typedef struct hivemem_arrays hivemem_arrays;

// A sampled subgraph with its rows gathered, laid out as PyG's loaders lay it out. Its holder may write its arrays.
typedef struct hivemem_batch hivemem_batch;

// Which part owns each node and each edge of a graph. Its homogeneous IDs number all types together, as DGL's do.
typedef struct hivemem_book hivemem_book;

// The way to a servable that this user runs on this machine, through shared memory.
typedef struct hivemem_caller hivemem_caller;

// A hosted dataset, and the way to its later generations. It holds no connection and no thread.
typedef struct hivemem_client hivemem_client;

// A graph and its tensors, once in shared memory however many ranks use them.
typedef struct hivemem_dataset hivemem_dataset;

// A table of float rows that ranks train together. Its weights and its optimizer's state are tensors of a store.
typedef struct hivemem_embedding hivemem_embedding;

// The batches of one epoch.
typedef struct hivemem_epoch hivemem_epoch;

// Serves a dataset to the processes that attach to it. It has a thread until it is freed.
typedef struct hivemem_host hivemem_host;

// A list of keys that owns its text.
typedef struct hivemem_keys hivemem_keys;

// Samples the neighbourhoods of seeds into mini-batches, and gathers their rows. A batch depends on the random seed,
// the epoch and its seeds, and never on workers or ranks.
typedef struct hivemem_loader hivemem_loader;

// The names that the numbers from 0 had in the imported files, to look up both ways.
typedef struct hivemem_names hivemem_names;

// Where a stage puts what the next one gets or, in the last stage, the answer.
typedef struct hivemem_outputs hivemem_outputs;

// Which part owns each of the IDs from 0 to its length. In a group of n ranks, rank p % n owns part p.
typedef struct hivemem_policy hivemem_policy;

// One process of a group, or of a role or subgroup within it. All ranks must call the same collectives in the same
// order. Bad arguments to one poison the group, unless every rank's are refused alike.
typedef struct hivemem_rank hivemem_rank;

// A servable that runs, on threads of this process. It batches requests, and restarts the ranks if one dies.
typedef struct hivemem_server hivemem_server;

// A pipeline stage, as one of its ranks sees it.
typedef struct hivemem_stage hivemem_stage;

// Named tensors, as one rank sees them.
typedef struct hivemem_store hivemem_store;

// A dtype and a shape over shared memory, whose first axis is rows. A frozen one is sealed by the kernel, and a
// mutable one may be written by any process. The memory lasts until its last handle, array or DLPack tensor goes.
typedef struct hivemem_tensor hivemem_tensor;

// Elements where they lie, in row-major order with no gaps. A view owns nothing.
typedef struct hivemem_view {
    // Aligned, and never NULL.
    void *data;
    // The number of elements.
    size_t len;
    size_t ndim;
    size_t shape[HIVEMEM_MAX_AXES];
    hivemem_dtype dtype;
    // If false, the elements must not be written. In a frozen tensor, a write ends the process with SIGSEGV.
    bool writable;
} hivemem_view;

// A tensor's key.
typedef struct hivemem_key {
    // In a heterogeneous graph, a node type or "SOURCE:RELATION:DESTINATION". It may be NULL.
    const char *group;
    const char *name;
} hivemem_key;

// Writes the `len` elements of a new tensor, which start as zeros.
typedef hivemem_status (*hivemem_fill_function)(void *values, size_t len, void *user);

// All about a tensor but its elements.
typedef struct hivemem_tensor_info {
    size_t rows;
    // The number of elements in a row.
    size_t row_len;
    size_t bytes;
    size_t ndim;
    size_t shape[HIVEMEM_MAX_AXES];
    hivemem_dtype dtype;
    bool frozen;
    // It was left in its file, so it can be pulled and gathered, but has no view or segment.
    bool on_disk;
    uint64_t reserved[4];
} hivemem_tensor_info;

// Where a tensor's elements lie in a memfd, in row-major order with no gaps.
typedef struct hivemem_segment {
    // A multiple of 64, which need not be the start of a page.
    size_t offset;
    // In bytes.
    size_t length;
    int descriptor;
    // If true, the memfd is sealed against writes: map it with PROT_READ and MAP_PRIVATE. Otherwise use MAP_SHARED,
    // with PROT_WRITE only if hivemem_tensor_is_writable.
    bool frozen;
} hivemem_segment;

// Changes the `len` elements of the row whose ID is at `position` in the list.
typedef hivemem_status (*hivemem_modify_function)(size_t position, void *row, size_t len, void *user);

// The options of a group. Times are in seconds, and INFINITY is no limit.
typedef struct hivemem_group_options {
    size_t size;
    hivemem_transport transport;
    // What `hivemem ls` calls a forked or spawned group. The default is generated.
    const char *name;
    // How long a rank waits for ranks that are alive. The default is 30 minutes.
    double timeout;
    // How long a rank that joins waits for the others. The default is 5 minutes.
    double join_timeout;
    // How long forked or spawned ranks may go on after the group has failed. The default is 2.
    double grace;
    // How long forked or spawned ranks may take in all. The error then says what each was waiting for. By default
    // there is no limit.
    double deadline;
} hivemem_group_options;

// What a forked rank runs. It borrows `rank`, and any status but HIVEMEM_OK fails the group.
typedef hivemem_status (*hivemem_rank_function)(const struct hivemem_rank *rank, void *user);

// What a spawned rank runs. It also borrows the `len` bytes that hivemem_spawn was given, which may be unaligned.
typedef hivemem_status (*hivemem_entry_function)(const struct hivemem_rank *rank,
                                                 const void *arguments,
                                                 size_t len,
                                                 void *user);

// A rank's place in its group, role or subgroup.
typedef struct hivemem_rank_info {
    size_t index;
    // The number of ranks on this machine.
    size_t size;
    // Each rank's number in the whole group.
    const size_t *members;
    hivemem_transport transport;
    uint64_t reserved[4];
} hivemem_rank_info;

// A policy's extent.
typedef struct hivemem_policy_info {
    size_t parts;
    // The number of IDs in all parts.
    size_t len;
    uint64_t reserved[4];
} hivemem_policy_info;

// Where an ID lies.
typedef struct hivemem_place {
    size_t part;
    // Its position among the IDs of its part.
    int64_t local_id;
} hivemem_place;

// Writes the zeroed `rows`, of `len` elements in all, for some IDs that this rank owns. It runs on the calling
// thread, as often as it takes, and its calls of the store or of the rank's collectives are refused.
typedef hivemem_status (*hivemem_init_function)(const int64_t *ids, size_t count, void *rows, size_t len, void *user);

// The options of a tensor that ranks make together.
typedef struct hivemem_data_options {
    size_t size;
    hivemem_init init;
    // Leaves it out of the keys of graph data, as befits an optimizer's state.
    bool not_graph_data;
    // Who owns each row. The default is even ranges.
    const struct hivemem_policy *policy;
    double value;
    double low;
    double high;
    double mean;
    double deviation;
    uint64_t random_seed;
    const struct hivemem_tensor *source;
    hivemem_init_function function;
    void *user;
} hivemem_data_options;

// Fills the zeroed `rows`, of `len` elements in all. It borrows the tensor, on which no handler runs.
typedef hivemem_status (*hivemem_pull_handler)(const struct hivemem_tensor *tensor,
                                               const int64_t *ids,
                                               size_t count,
                                               void *rows,
                                               size_t len,
                                               void *user);

// Frees a callback's `user`.
typedef void (*hivemem_release_function)(void *user);

// Applies the pushed `rows`, of `len` elements in all. It borrows the tensor, on which no handler runs.
typedef hivemem_status (*hivemem_push_handler)(const struct hivemem_tensor *tensor,
                                               const int64_t *ids,
                                               size_t count,
                                               const void *rows,
                                               size_t len,
                                               void *user);

// The options of an embedding. The defaults of `eps`, `alpha`, `betas` and `weight_decay` are those of torch.optim.
typedef struct hivemem_embedding_options {
    size_t size;
    hivemem_optimizer optimizer;
    // The same as HIVEMEM_DUPLICATES_SUM for `duplicates`.
    bool sum_duplicates;
    // The policy of the weights, and what they start as.
    const struct hivemem_data_options *weights;
    // The default is 0.01 for Adagrad and RMSProp, and otherwise 0.001.
    double learning_rate;
    double eps;
    // RMSProp's smoothing constant.
    double alpha;
    // Adam's two smoothing constants. The default holds if both are zero.
    double betas[2];
    double weight_decay;
    hivemem_duplicates duplicates;
    // Says that the program gathers the gradients of this many ranks, of all machines, and adds each of them once on
    // every machine. That keeps the machines' copies equal. Without it, a group of one machine of several is refused.
    uint32_t gathered_from;
    // SGD's momentum. It moves rows that have no gradient too, so each step passes over the whole table.
    double momentum;
} hivemem_embedding_options;

// A kind of node, whose IDs are from 0 to its count.
typedef struct hivemem_node_type {
    const char *name;
    size_t count;
} hivemem_node_type;

// The edges of one type. Edge i runs from `sources[i]` to `destinations[i]`.
typedef struct hivemem_edge_list {
    // "SOURCE:RELATION:DESTINATION".
    const char *edge_type;
    const int64_t *sources;
    const int64_t *destinations;
    size_t count;
} hivemem_edge_list;

// An edge type's in-edges, as frozen tensors of HIVEMEM_I32 where that is wide enough, and else of HIVEMEM_I64.
typedef struct hivemem_csc {
    // Node v's edges are from `indptr[v]` to `indptr[v + 1]`.
    struct hivemem_tensor *indptr;
    // Their sources.
    struct hivemem_tensor *indices;
    struct hivemem_tensor *edge_ids;
} hivemem_csc;

// The options of opening a dataset.
typedef struct hivemem_open_options {
    size_t size;
    // Takes an empty list of `tensors` as it is.
    bool no_tensors;
    // Loads only these, with the original IDs, the names of classes and the partition. The default is all.
    const struct hivemem_key *tensors;
    size_t tensor_count;
    // The names of tensors to leave in their files, so that they may be larger than memory.
    const char *const *on_disk;
    size_t on_disk_count;
    // 1 leaves the rows that are read from those unverified. A copy of a whole tensor is verified in any case.
    uint64_t no_verify_on_disk;
    // The bytes of memory that the tensors on disk may take. The default is half of what is free. 1 is as good as none.
    size_t memory_budget;
} hivemem_open_options;

// The options of a generated dataset.
typedef struct hivemem_generate_options {
    size_t size;
    // The default is 20,000.
    size_t nodes;
    // The mean degree. The default is 20.
    size_t degree;
    // The width of "x". The default is 64.
    size_t features;
    // The default is 8.
    size_t communities;
    uint64_t random_seed;
} hivemem_generate_options;

// A kind of edge.
typedef struct hivemem_edge_type {
    // "SOURCE:RELATION:DESTINATION", by which calls know it.
    const char *name;
    const char *source;
    const char *relation;
    const char *destination;
    size_t count;
} hivemem_edge_type;

// A dataset's types and sizes. A homogeneous graph has one type of each kind.
typedef struct hivemem_dataset_info {
    // Of all types together.
    size_t nodes;
    size_t edges;
    // Of the graph and all the tensors.
    size_t bytes;
    const struct hivemem_node_type *node_types;
    size_t node_type_count;
    const struct hivemem_edge_type *edge_types;
    size_t edge_type_count;
    uint64_t reserved[4];
} hivemem_dataset_info;

// A name as it stood in the file: `text` if that is not NULL, and otherwise `integer`.
typedef struct hivemem_name {
    // `len` bytes of UTF-8, with no NUL at the end.
    const char *text;
    size_t len;
    int64_t integer;
} hivemem_name;

// A mutable tensor whose own memory a host serves, and not a copy, so that clients see each write at once.
typedef struct hivemem_live_tensor {
    struct hivemem_key key;
    hivemem_live access;
} hivemem_live_tensor;

// The options of a host.
typedef struct hivemem_host_options {
    size_t size;
    // The name that clients give, or with a slash, a socket's path. The default is generated.
    const char *name;
    // Other users to let in, by name or ID.
    const char *const *allow_users;
    size_t allow_user_count;
    // Groups of users to let in, by name or ID.
    const char *const *allow_groups;
    size_t allow_group_count;
    // For hivemem_host_open, the names of tensors to leave in their files, so that they may be larger than memory.
    const char *const *on_disk;
    size_t on_disk_count;
    // 1 has clients leave the rows that they read from those unverified.
    uint64_t no_verify_on_disk;
    // Every dataset that the host publishes must have these.
    const struct hivemem_live_tensor *live;
    size_t live_count;
    // The bytes of memory that the tensors on disk may take. The default is half of what is free. 1 is as good as none.
    size_t memory_budget;
} hivemem_host_options;

// The options of partitioning.
typedef struct hivemem_partition_options {
    size_t size;
    hivemem_method method;
    // Balances the number of edges too.
    bool balance_edges;
    // Tensors of node IDs, or boolean masks, whose members are to be balanced too.
    const struct hivemem_key *balance;
    size_t balance_count;
    uint64_t random_seed;
    // The default is one for each core.
    size_t threads;
} hivemem_partition_options;

// What partitioning made. An imbalance is the largest part over the mean.
typedef struct hivemem_partition_report {
    // How many edges have their ends in different parts.
    size_t cut;
    double node_imbalance;
    double edge_imbalance;
    // The greatest among the tensors that were to be balanced, or 1.
    double tensor_imbalance;
    // The one that was used.
    hivemem_method method;
    uint64_t reserved[4];
} hivemem_partition_report;

// A node or an edge of some type.
typedef struct hivemem_typed_id {
    // The position of its type in hivemem_dataset_info.
    size_t type_index;
    int64_t id;
} hivemem_typed_id;

// The fanout of one edge type.
typedef struct hivemem_fanout {
    const char *edge_type;
    const int64_t *fanout;
    size_t hops;
} hivemem_fanout;

// An array for a loader, in at most one of three ways: by its key in the dataset, as a tensor, or as a list.
typedef struct hivemem_values {
    const char *group;
    const char *name;
    const struct hivemem_tensor *tensor;
    const void *list;
    size_t len;
    // Of the list. With it, a list may be empty.
    hivemem_dtype dtype;
} hivemem_values;

// Two edge types, of which each has the reverses of the other's edges.
typedef struct hivemem_reverse_types {
    const char *one;
    const char *other;
} hivemem_reverse_types;

// A tensor, and another dtype for it. A loader gathers any tensor as floats of any dtype.
typedef struct hivemem_conversion {
    struct hivemem_key key;
    hivemem_dtype dtype;
} hivemem_conversion;

// The options of a loader. Only the fanout has no default.
typedef struct hivemem_loader_options {
    size_t size;
    // The most edges of each type to sample at each node, for each hop. -1 takes them all.
    const int64_t *fanout;
    size_t hops;
    // For some edge types, in place of `fanout`.
    const struct hivemem_fanout *fanouts;
    size_t fanout_count;
    // The IDs or a boolean mask of nodes or, in a link loader, of edges. The default is all of their type.
    struct hivemem_values seeds;
    // A heterogeneous graph needs it, unless the group of the seeds' key names it.
    const char *seed_type;
    // The default is 1,024.
    size_t batch_size;
    uint64_t random_seed;
    // Takes this rank's share of the seeds, among the ranks of all machines, and ends an epoch with the group's error
    // if that fails.
    const struct hivemem_rank *rank;
    // Takes share `shard` of `shards`, in place of the rank's own.
    size_t shard;
    size_t shards;
    bool shuffle;
    bool drop_last;
    // Keeps each shard of a partitioned dataset to the seeds of its own parts, as far as it can.
    bool local_seeds;
    // Samples with replacement.
    bool replace;
    // Samples by LABOR, which gives fewer nodes.
    bool labor;
    // Gives each seed a subgraph of its own.
    bool disjoint;
    // In temporal sampling, leaves out what is at the seed's very time too.
    bool strictly_before;
    // Gathers no tensors.
    bool no_tensors;
    // Leaves HIVEMEM_E_ID empty where nothing else needs it, so that sampling reads half as much.
    bool no_edge_ids;
    // Gives each batch as soon as it is ready, and not in the order of the steps.
    bool out_of_order;
    // Makes the workers processes, which run this program up to hivemem_sampler_enter.
    bool processes;
    hivemem_direction direction;
    hivemem_subgraph_type subgraph_type;
    hivemem_temporal_strategy temporal_strategy;
    // A number or HIVEMEM_NO_WORKERS. The default is this process's share of the cores, and at most 8.
    int32_t workers;
    // Makes the workers processes that run this other program, such as "hivemem".
    const char *sampler_program;
    // The most batches that are being prepared or waiting. The default is one more than the workers.
    size_t prefetch;
    // How many seconds an epoch waits for workers that are alive. The default is 30 minutes.
    double timeout;
    // The name of the edge tensors to sample in proportion to.
    const char *weights;
    // The name of the node and edge tensors of times. Nothing later than its seed is sampled. Beside an edge tensor
    // "time", the nodes' may be named "node_time".
    const char *time;
    // A time for each seed or, by key, for each member of their type. The default is each seed's own.
    struct hivemem_values seed_times;
    const struct hivemem_reverse_types *reverse_types;
    size_t reverse_type_count;
    // The node and edge tensors to gather. The default is all.
    const struct hivemem_key *tensors;
    size_t tensor_count;
    const struct hivemem_conversion *dtypes;
    size_t dtype_count;
    // Options as a JSON object, such as {"batch_size": 64}, with the names that Python's loaders have. They take the
    // place of the fields above. An option that has no field is set this way. A key is {"group": null, "name": "x"},
    // and where Python takes a dictionary, this takes a list of pairs.
    const char *json;
} hivemem_loader_options;

// The options that only a link loader has.
typedef struct hivemem_link_options {
    size_t size;
    // The default is HIVEMEM_EXCLUDE_ANSWERS.
    hivemem_exclude exclude;
    // Draws a negative again where the graph has it as an edge.
    bool reject_true_edges;
    // Pairs of nodes to start from, in place of seeds. They need not be edges.
    const int64_t *sources;
    const int64_t *destinations;
    size_t pair_count;
    // Or such pairs in a tensor of shape [2, N].
    struct hivemem_values edge_label_index;
    // A row for each seed or, by key, for each edge of their type. A pair has the row of its one edge.
    struct hivemem_values labels;
    // Draws so many random pairs for each seed, with the label 0.
    double binary_negatives;
    // Or so many random destinations for each seed's source.
    size_t triplet_negatives;
    // A weight for each node, by which negatives are drawn.
    struct hivemem_values source_weights;
    struct hivemem_values destination_weights;
} hivemem_link_options;

// Totals since a loader was made, over those of its tensors that are on disk.
typedef struct hivemem_loader_statistics {
    // The rows that batches have needed, those that were prepared ahead too.
    uint64_t rows;
    // Those of them that are kept in memory.
    uint64_t hits;
    // The share of the rows that were hits. It is 1 if there were no rows.
    double hit_rate;
    // What has been read from files for the others.
    uint64_t bytes_read;
    // The memory that the tensors' kept rows take.
    uint64_t resident_bytes;
    // The memory that those, and the rows that are read ahead, may take.
    uint64_t memory_budget;
} hivemem_loader_statistics;

// What else hivemem_loader_sample may be told.
typedef struct hivemem_sample_options {
    size_t size;
    // In a link loader, a destination for each seed. The seeds are then the sources of pairs, which need not be edges.
    const int64_t *destinations;
    // For a loader that samples by time, a time for each seed. The default is each node's or edge's own.
    const void *times;
    // Of the times. The default is HIVEMEM_I64.
    hivemem_dtype time_dtype;
    // Makes the batch follow from this number, the seeds and the loader's options alone. With 0 it draws afresh.
    uint64_t random_seed;
} hivemem_sample_options;

// A batch's place in its epoch.
typedef struct hivemem_batch_info {
    // Its number, from 0.
    size_t step;
    // The number of seeds.
    size_t batch_size;
    uint64_t reserved[4];
} hivemem_batch_info;

// The edges that one layer of a model reads. Destination `i` has the neighbours from `indices[indptr[i]]` up to
// `indices[indptr[i + 1]]`, which are positions among the batch's nodes.
typedef struct hivemem_block {
    const int64_t *indptr;
    const int64_t *indices;
    // The layer reads the rows of the first so many nodes.
    size_t num_sources;
    // It writes those of the first so many, which are all that the next layer reads.
    size_t num_destinations;
    // The block has the batch's first so many edges.
    size_t num_edges;
    // The number of the batch's blocks, which is that of its hops.
    size_t num_layers;
    uint64_t reserved[2];
} hivemem_block;

// A table of IDs, features and labels.
typedef struct hivemem_node_table {
    // It may be NULL where the edges have only one.
    const char *node_type;
    const char *path;
} hivemem_node_table;

// How to read edge lists or node tables. Whatever is not set is told from the file. A column is given by its name in
// any case, or by its position, where "1" is the first and "-1" the last. "2-40" is a range.
typedef struct hivemem_table_options {
    size_t size;
    // The columns of an edge list.
    const char *source;
    const char *destination;
    const char *relation;
    const char *weight;
    // A column of either kind of table.
    const char *time;
    // The columns of a node table.
    const char *id;
    const char *label;
    // The columns of a node table that become "x". Any other then gets a tensor of its own.
    const char *const *features;
    size_t feature_count;
    // Columns whose cells are names of classes, though they look like numbers or dates.
    const char *const *classes;
    size_t class_count;
    // Columns that are not read.
    const char *const *ignore;
    size_t ignore_count;
    // Words that stand for a missing value. Among classes they replace the usual ones, such as N/A and NULL.
    const char *const *missing;
    size_t missing_count;
    // The one character between cells. " " stands for any run of spaces and tabs.
    const char *delimiter;
    // The characters that begin a comment line, in place of "#%".
    const char *comments;
    // The decimal mark, which is "." or ",".
    const char *decimal;
    // The form of the dates, as for strptime, or "spreadsheet" or "number".
    const char *time_format;
    // How many lines at the top are no part of the table.
    uint64_t skip_lines;
    hivemem_header header;
    // Each line of an edge list is a column, as when an edge index is saved as two long rows.
    bool transpose;
    // A node table has no column of IDs, so its rows are the nodes 0, 1, 2 and so on.
    bool no_ids;
} hivemem_table_options;

// The options of an import, which docs/importing.md explains.
typedef struct hivemem_import_options {
    size_t size;
    const struct hivemem_node_table *nodes;
    size_t node_table_count;
    const struct hivemem_table_options *edge_options;
    const struct hivemem_table_options *node_options;
    // The node types of an edge list's two ends. Set both or neither.
    const char *source_type;
    const char *destination_type;
    // An earlier dataset, whose nodes and classes keep their numbers.
    const char *ids_from;
    // Tensors to store as another dtype. Floats are rounded, and any other loss is an error.
    const struct hivemem_conversion *dtypes;
    size_t dtype_count;
    hivemem_format format;
    hivemem_id_rule ids;
    // A node that has no row in its table gets zeros for features and the label -1.
    bool allow_missing_nodes;
    // Adds the reverse of each edge that has none.
    bool undirected;
    // Keeps the edges as they are listed, though the files say that they go both ways.
    bool directed;
    bool drop_loops;
    bool drop_duplicates;
    // Leaves out the references of related tables that lead to no row.
    bool drop_dangling;
    // Replaces a dataset that is already in the folder.
    bool force;
    // Writes nothing. The report then says what the files are taken to mean.
    bool dry_run;
} hivemem_import_options;

// An input or an output of a servable.
typedef struct hivemem_declared_array {
    const char *name;
    // It leaves out the batch dimension, and has -1 for an axis of any length.
    const int64_t *shape;
    size_t ndim;
    // It may also be HIVEMEM_TEXT.
    hivemem_dtype dtype;
    // For an input: it has no batch dimension, and requests share a batch only if it is the same in them.
    bool no_batch_dim;
} hivemem_declared_array;

// A model's declaration, and the options of its server. Times are in seconds.
typedef struct hivemem_servable {
    size_t size;
    // Up to 80 ASCII letters, digits, and any of `_-.`.
    const char *name;
    // The default is 1.
    uint64_t version;
    const struct hivemem_declared_array *inputs;
    size_t input_count;
    const struct hivemem_declared_array *outputs;
    size_t output_count;
    // The number of ranks in all, which is a multiple of the number of stages. Both are 1 by default.
    size_t rank_size;
    size_t stage_size;
    // Requests have no first axis to be joined along, so each is a batch.
    bool no_batch_dim;
    // Also serves the Open Inference Protocol and metrics over HTTP, as any `http_port` but 0 does.
    bool http;
    // With 0, the system picks one.
    uint16_t http_port;
    hivemem_transport transport;
    // How often in a row the ranks are restarted, or HIVEMEM_NO_RESTARTS. The default is 10. The count starts again
    // once they have got a batch, or have been ready for a minute.
    int32_t max_restarts;
    // What callers connect to, or with a slash, a socket's path. The default is the name.
    const char *address;
    // A host whose dataset the stages read, and whose reloads they follow between batches.
    const char *follow;
    // The most rows in a batch. The default is 256.
    size_t max_batch_size;
    // How long a request waits for others to fill its batch.
    double max_wait;
    // What may wait. The defaults are 1,024 requests and 1 GiB. HTTP's bodies and unread answers may have as many
    // bytes again.
    size_t max_queue;
    size_t max_queue_bytes;
    // How long a request may take. The default is a minute.
    double timeout;
    // How long a stage may take over a batch, and the ranks to load. The defaults are 5 and 30 minutes.
    double batch_timeout;
    double start_timeout;
    // The longest pause before a restart. The default is 5.
    double max_backoff;
    // The address to listen at. The default is "127.0.0.1". There is no TLS and no authentication.
    const char *http_ip;
    // The default is 64 MiB.
    size_t http_max_body;
    // How long a client may be slow or idle. The default is 30.
    double http_timeout;
} hivemem_servable;

// What a servable's rank runs: it loads its part of the model, and calls hivemem_stage_serve. It borrows `stage`.
typedef hivemem_status (*hivemem_stage_function)(const struct hivemem_stage *stage, void *user);

// A stage's place in its servable.
typedef struct hivemem_stage_info {
    // The stage's number, from 0.
    size_t index;
    // This process among the stage's ranks, whose collectives wait for no other stage.
    const struct hivemem_rank *rank;
    // This process among all ranks, whose collectives are for loading.
    const struct hivemem_rank *group;
    uint64_t reserved[4];
} hivemem_stage_info;

// Serves one batch. It borrows `inputs` and `outputs`.
typedef hivemem_status (*hivemem_batch_function)(const struct hivemem_arrays *inputs,
                                                 struct hivemem_outputs *outputs,
                                                 void *user);

// The options of a test's ranks. Times are in seconds.
typedef struct hivemem_test_options {
    size_t size;
    hivemem_transport transport;
    // Delays each rank at its start, after each collective, and around each message, as `seed` decides. Without it,
    // the seed in the variable HIVEMEM_TEST_SEED does so, if there is one.
    bool random_delays;
    // Prints the ranks' output even if the test passes.
    bool show_output;
    uint64_t seed;
    // The longest of the random delays. The default is 0.05.
    double longest_delay;
    // How long the ranks may take in all. The default is 60.
    double timeout;
    // Kills rank `kill_rank` with SIGKILL as it comes to this collective of its own, counted from 1. It is
    // HIVEMEM_ERROR_INVALID if the ranks finish sooner.
    uint64_t kill_at;
    size_t kill_rank;
} hivemem_test_options;

// A function of a coverage runtime.
typedef void (*hivemem_coverage_function)(void);

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The HIVEMEM_VERSION of the library that is loaded.
//
// Ownership: none. Threads: any.
uint32_t hivemem_version(void);

// The release of the library that is loaded, as "MAJOR.MINOR.PATCH".
//
// Ownership: the text is static. Threads: any.
const char *hivemem_version_text(void);

// The message of this thread's last call that failed, or "" if none has. A call that succeeds leaves it.
//
// Ownership: the text lasts until this thread's next call that fails. Threads: any.
const char *hivemem_last_error(void);

// Makes `message` this thread's last error, and returns HIVEMEM_ERROR_OTHER for a callback to return.
//
// Ownership: the message is copied. Threads: any.
hivemem_status hivemem_fail(const char *message);

// Like hivemem_fail, with HIVEMEM_ERROR_INVALID. In a servable it blames the request, which HTTP answers with 400.
// The same status from any other call blames the model.
//
// Ownership: the message is copied. Threads: any.
hivemem_status hivemem_refuse(const char *message);

// The bytes in an element, or 0 for a number that is no dtype.
//
// Ownership: none. Threads: any.
size_t hivemem_dtype_size(hivemem_dtype dtype);

// An array's pointer, dtype and shape.
//
// Ownership: the view lasts as long as `array`. Threads: any.
hivemem_status hivemem_array_view(const struct hivemem_array *array, struct hivemem_view *out);

// The same memory as a DLPack 1.x tensor, which is flagged read-only unless the array is writable.
//
// Ownership: `*out` keeps the memory until its deleter is called, once, on any thread. Threads: any.
hivemem_status hivemem_array_to_dlpack(const struct hivemem_array *array, struct DLManagedTensorVersioned **out);

// The same memory in the form from before DLPack 1.0. That has no flags, so the array must be writable.
//
// Ownership: `*out` keeps the memory until its deleter is called, once, on any thread. Threads: any.
hivemem_status hivemem_array_to_unversioned_dlpack(const struct hivemem_array *array, struct DLManagedTensor **out);

// Ownership: frees `array`. Threads: exclusive `array`.
void hivemem_array_free(struct hivemem_array *array);

// The keys, in order, and their number.
//
// Ownership: `*out` lasts as long as `keys`. Threads: any.
hivemem_status hivemem_keys_view(const struct hivemem_keys *keys, const struct hivemem_key **out, size_t *out_count);

// Ownership: frees `keys`. Threads: exclusive `keys`.
void hivemem_keys_free(struct hivemem_keys *keys);

// A frozen tensor with a copy of `values`.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_tensor_frozen(hivemem_dtype dtype,
                                     const size_t *shape,
                                     size_t ndim,
                                     const void *values,
                                     size_t len,
                                     struct hivemem_tensor **out);

// A frozen tensor that `fill` writes in place, so that no second copy is needed.
//
// Ownership: the caller frees `*out`. Threads: any, and `fill` runs on the calling one.
hivemem_status hivemem_tensor_frozen_with(hivemem_dtype dtype,
                                          const size_t *shape,
                                          size_t ndim,
                                          hivemem_fill_function fill,
                                          void *user,
                                          struct hivemem_tensor **out);

// A mutable tensor with a copy of `values`.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_tensor_mutable(hivemem_dtype dtype,
                                      const size_t *shape,
                                      size_t ndim,
                                      const void *values,
                                      size_t len,
                                      struct hivemem_tensor **out);

// A mutable tensor of zeros.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_tensor_zeros(hivemem_dtype dtype, const size_t *shape, size_t ndim, struct hivemem_tensor **out);

// A frozen copy of the start of a named POSIX segment.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_tensor_from_posix_segment(const char *name,
                                                 hivemem_dtype dtype,
                                                 const size_t *shape,
                                                 size_t ndim,
                                                 struct hivemem_tensor **out);

// Copies the elements to the start of a named POSIX segment, which is made if there is none.
//
// Ownership: the caller unlinks the segment. Threads: any.
hivemem_status hivemem_tensor_to_posix_segment(const struct hivemem_tensor *tensor, const char *name);

// Another handle to the same memory.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_tensor_clone(const struct hivemem_tensor *tensor, struct hivemem_tensor **out);

// A frozen copy.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_tensor_to_frozen(const struct hivemem_tensor *tensor, struct hivemem_tensor **out);

// A mutable copy.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_tensor_to_mutable(const struct hivemem_tensor *tensor, struct hivemem_tensor **out);

// A tensor's dtype and shape, on either transport.
//
// Ownership: none. Threads: any.
hivemem_status hivemem_tensor_describe(const struct hivemem_tensor *tensor, struct hivemem_tensor_info *out);

// Whether this process may write a tensor: it is neither frozen nor shared as read-only.
//
// Ownership: none. Threads: any.
hivemem_status hivemem_tensor_is_writable(const struct hivemem_tensor *tensor, bool *out);

// A tensor's own memory, which is writable if the tensor is. Accesses take no row lock and run no handler, so
// order them with barriers.
//
// Ownership: the view lasts as long as `tensor`. Threads: any.
hivemem_status hivemem_tensor_view(const struct hivemem_tensor *tensor, struct hivemem_view *out);

// The memory of hivemem_tensor_view as a DLPack 1.x tensor, which is flagged read-only unless it is writable.
//
// Ownership: `*out` keeps the memory until its deleter is called, once, on any thread. Threads: any.
hivemem_status hivemem_tensor_to_dlpack(const struct hivemem_tensor *tensor, struct DLManagedTensorVersioned **out);

// A tensor's memory as an array that is always writable, for a runtime that ignores read-only flags. A frozen
// tensor is mapped copy-on-write: its pages are shared until they are written, and only this array sees that. One that
// is shared as read-only is HIVEMEM_ERROR_FROZEN.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_tensor_writable_array(const struct hivemem_tensor *tensor, struct hivemem_array **out);

// The memfd that holds a tensor, for a runtime to map by itself. Touch no byte outside the range.
//
// Ownership: the descriptor is open as long as `tensor` is; dup it to keep it, and never close it. Threads: any.
hivemem_status hivemem_tensor_segment(const struct hivemem_tensor *tensor, struct hivemem_segment *out);

// Ownership: frees `tensor`. Threads: exclusive `tensor`.
void hivemem_tensor_free(struct hivemem_tensor *tensor);

// Copies the rows `ids`, in that order, to `out`. No row is ever half written. `dtype` is the tensor's. If a
// handler or another process fails meanwhile, some rows may have been copied.
//
// Ownership: none. Threads: any.
hivemem_status hivemem_tensor_pull(const struct hivemem_tensor *tensor,
                                   const int64_t *ids,
                                   size_t count,
                                   hivemem_dtype dtype,
                                   void *out,
                                   size_t capacity);

// Like hivemem_tensor_pull, but any tensor may be pulled as floats of any dtype. Each element is rounded to the
// nearest.
//
// Ownership: none. Threads: any.
hivemem_status hivemem_tensor_pull_as(const struct hivemem_tensor *tensor,
                                      const int64_t *ids,
                                      size_t count,
                                      hivemem_dtype dtype,
                                      void *out,
                                      size_t capacity);

// Changes the rows `ids` of a mutable tensor, each atomically. If a handler or another process fails meanwhile,
// earlier rows may have changed.
//
// Ownership: none. Threads: any.
hivemem_status hivemem_tensor_push(const struct hivemem_tensor *tensor,
                                   const int64_t *ids,
                                   size_t count,
                                   hivemem_dtype dtype,
                                   const void *values,
                                   size_t len,
                                   hivemem_update update);

// Lets `change` alter the rows `ids`, one by one and each atomically, until it fails. It holds a row lock, so it
// must not use this tensor. On the channel transport the rows must be this rank's own, as a push handler's are.
//
// Ownership: none. Threads: any, and `change` runs on the calling one.
hivemem_status hivemem_tensor_modify(const struct hivemem_tensor *tensor,
                                     const int64_t *ids,
                                     size_t count,
                                     hivemem_dtype dtype,
                                     hivemem_modify_function change,
                                     void *user);

// The number of elements that are not zero.
//
// Ownership: none. Threads: any.
hivemem_status hivemem_tensor_count_nonzero(const struct hivemem_tensor *tensor, size_t *out);

// Runs `body` in each of `ranks` forked processes, and supervises them until all have ended. They inherit every
// handle, and share the memory of its tensors. If one dies or fails, every wait in the group ends with an error that
// names it, and so does this call. Ranks end with `_exit`, after their streams are flushed.
//
// `results` gets, for each rank, the bytes of its hivemem_rank_set_result. `options` and `results` may be NULL.
//
// Ownership: the caller frees each result. Threads: the process must have only one.
hivemem_status hivemem_fork(size_t ranks,
                            const struct hivemem_group_options *options,
                            hivemem_rank_function body,
                            void *user,
                            struct hivemem_array **results);

// Call this at the top of `main`, for each entry point. In a rank that was spawned at `entry`, it runs `body` and
// exits. In any other process it returns at once.
//
// Ownership: none. Threads: the main one.
hivemem_status hivemem_enter(const char *entry, hivemem_entry_function body, void *user);

// Like hivemem_fork, for a program that has threads. Each rank is this program, run again with the same command line
// up to its hivemem_enter for `entry`. Ranks inherit no handle: they get the `len` bytes of `arguments`, such as a
// host's name. `options` and `results` may be NULL.
//
// Ownership: the caller frees each result. Threads: any.
hivemem_status hivemem_spawn(size_t ranks,
                             const struct hivemem_group_options *options,
                             const char *entry,
                             const void *arguments,
                             size_t len,
                             struct hivemem_array **results);

// Sets the `len` bytes that hivemem_fork or hivemem_spawn gives for this rank. The default is none.
//
// Ownership: the bytes are copied. Threads: exclusive `rank`.
hivemem_status hivemem_rank_set_result(const struct hivemem_rank *rank, const void *bytes, size_t len);

// Makes this process a rank of the group `name`, once all its ranks have come. The rank and the size are those that
// `hivemem launch`, torchrun, srun, MPI, Lightning or DeepSpeed set. End with hivemem_rank_leave. `options` may be
// NULL.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_join(const char *name, const struct hivemem_group_options *options, struct hivemem_rank **out);

// Like hivemem_join, with no name. The ranks that a launcher started for one job on this machine form the group.
// `options` may be NULL.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_join_job(const struct hivemem_group_options *options, struct hivemem_rank **out);

// Like hivemem_join, as rank `index` of `ranks`, whatever a launcher has set. `options` may be NULL.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_join_as(const char *name,
                               size_t index,
                               size_t ranks,
                               const struct hivemem_group_options *options,
                               struct hivemem_rank **out);

// Leaves a joined group, once no other rank needs this one. Unless another call was using it, `rank` is then only to
// be freed, even if this fails.
//
// Ownership: the caller still frees `rank`. Threads: exclusive `rank`.
hivemem_status hivemem_rank_leave(struct hivemem_rank *rank);

// A joined process that has not left does so at once, when the last of its ranks, roles and subgroups is freed.
//
// Ownership: frees `rank`. Threads: exclusive `rank`.
void hivemem_rank_free(struct hivemem_rank *rank);

// A rank's number, and its group's size and transport.
//
// Ownership: the members last until `rank` leaves or is freed. Threads: any.
hivemem_status hivemem_rank_describe(const struct hivemem_rank *rank, struct hivemem_rank_info *out);

// A rank's number among the ranks of all machines, by which loaders share seeds out. `out_count` gets the number of
// those ranks. In a role or subgroup, every machine is taken to have formed one of the same size.
//
// Ownership: none. Threads: any.
hivemem_status hivemem_rank_global(const struct hivemem_rank *rank, size_t *out, size_t *out_count);

// Fails if the group has. It costs one load, so a long loop with no collective can call it.
//
// Ownership: none. Threads: any.
hivemem_status hivemem_rank_check(const struct hivemem_rank *rank);

// The memory that the group's processes use, with each shared page counted once.
//
// Ownership: none. Threads: any.
hivemem_status hivemem_rank_group_pss_bytes(const struct hivemem_rank *rank, uint64_t *out);

// A collective that waits for every rank. What any of them wrote before, all of them can read after.
//
// Ownership: none. Threads: exclusive `rank`.
hivemem_status hivemem_rank_barrier(const struct hivemem_rank *rank);

// A collective that combines the ranks' values in place, and leaves the same bits in each. If the group fails
// meanwhile, a leading part may have changed.
//
// Ownership: none. Threads: exclusive `rank`.
hivemem_status hivemem_rank_all_reduce(const struct hivemem_rank *rank,
                                       hivemem_dtype dtype,
                                       void *values,
                                       size_t len,
                                       hivemem_reduce reduce);

// A collective that copies the values of rank `root` over every other rank's. If the group fails meanwhile, a
// leading part may have changed.
//
// Ownership: none. Threads: exclusive `rank`.
hivemem_status hivemem_rank_broadcast(const struct hivemem_rank *rank,
                                      hivemem_dtype dtype,
                                      void *values,
                                      size_t len,
                                      size_t root);

// A collective that gives an array of each rank's values, in rank order. Their lengths may differ.
//
// Ownership: the caller frees each array in `out`. Threads: exclusive `rank`.
hivemem_status hivemem_rank_all_gather(const struct hivemem_rank *rank,
                                       hivemem_dtype dtype,
                                       const void *values,
                                       size_t len,
                                       struct hivemem_array **out,
                                       size_t capacity);

// A collective that sends the first `lens[0]` of the values to rank 0, the next `lens[1]` to rank 1, and so on. It
// gives an array of what each rank sent to this one. `lens` and `out` each have `ranks` items.
//
// Ownership: the caller frees each array in `out`. Threads: exclusive `rank`.
hivemem_status hivemem_rank_all_to_all(const struct hivemem_rank *rank,
                                       hivemem_dtype dtype,
                                       const void *values,
                                       size_t len,
                                       const size_t *lens,
                                       size_t ranks,
                                       struct hivemem_array **out);

// A collective in which every rank names its role. It gives this process as a rank among those of the same role,
// whose collectives wait for no others.
//
// Ownership: the caller frees `*out`. Threads: exclusive `rank`.
hivemem_status hivemem_rank_role(const struct hivemem_rank *rank, const char *name, struct hivemem_rank **out);

// The indices of the ranks whose latest role has this name, as HIVEMEM_I64.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_rank_ranks_in_role(const struct hivemem_rank *rank,
                                          const char *name,
                                          struct hivemem_array **out);

// A collective in which every rank gives the same list. Those in it get their process as a rank among them,
// numbered in the list's order, and the others get NULL.
//
// Ownership: the caller frees `*out`. Threads: exclusive `rank`.
hivemem_status hivemem_rank_subgroup(const struct hivemem_rank *rank,
                                     const size_t *indices,
                                     size_t count,
                                     struct hivemem_rank **out);

// Sends `len` bytes to rank `to`. Messages between two ranks keep their order. To Rust they are a `Vec<u8>`, and
// to Python `bytes`.
//
// Ownership: the bytes are copied. Threads: exclusive `rank`.
hivemem_status hivemem_rank_send(const struct hivemem_rank *rank, size_t to, const void *bytes, size_t len);

// Waits for the next message from rank `from`, and gives it as HIVEMEM_U8.
//
// Ownership: the caller frees `*out`. Threads: exclusive `rank`.
hivemem_status hivemem_rank_receive(const struct hivemem_rank *rank, size_t from, struct hivemem_array **out);

// Waits for the next message from any rank, and gives that rank's index too.
//
// Ownership: the caller frees `*out`. Threads: exclusive `rank`.
hivemem_status hivemem_rank_receive_any(const struct hivemem_rank *rank, size_t *out_from, struct hivemem_array **out);

// Like hivemem_rank_receive_any, but if nothing comes within so many seconds, it gives NULL and no index.
//
// Ownership: the caller frees `*out`. Threads: exclusive `rank`.
hivemem_status hivemem_rank_try_receive(const struct hivemem_rank *rank,
                                        double seconds,
                                        size_t *out_from,
                                        struct hivemem_array **out);

// Ranges whose sizes differ by at most one.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_policy_even(size_t len, size_t parts, struct hivemem_policy **out);

// Consecutive ranges of these sizes.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_policy_from_sizes(const size_t *sizes, size_t parts, struct hivemem_policy **out);

// ID i belongs to part `owners[i]`.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_policy_from_owners(const int64_t *owners, size_t len, size_t parts, struct hivemem_policy **out);

// The numbers of parts and of IDs.
//
// Ownership: none. Threads: any.
hivemem_status hivemem_policy_describe(const struct hivemem_policy *policy, struct hivemem_policy_info *out);

// An ID's part and local ID.
//
// Ownership: none. Threads: any.
hivemem_status hivemem_policy_locate(const struct hivemem_policy *policy, int64_t id, struct hivemem_place *out);

// The IDs of a part as HIVEMEM_I64, in ascending order, which is that of their local IDs.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_policy_ids(const struct hivemem_policy *policy, size_t part, struct hivemem_array **out);

// The share of `ids` for rank `index` of `ranks`, as HIVEMEM_I64. Shares differ in size by one at most, and within
// that as many IDs as possible go to a rank that serves their part.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_policy_split(const struct hivemem_policy *policy,
                                    const int64_t *ids,
                                    size_t count,
                                    size_t index,
                                    size_t ranks,
                                    struct hivemem_array **out);

// Ownership: frees `policy`. Threads: exclusive `policy`.
void hivemem_policy_free(struct hivemem_policy *policy);

// An empty store.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_store_new(struct hivemem_store **out);

// Loads the tensors of a saved store or dataset, and verifies their checksums.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_store_open(const char *folder, struct hivemem_store **out);

// Saves to a folder that is new or empty, or that the store was opened from or has saved to. Tensors there that it
// never held stay. Another store's folder is HIVEMEM_ERROR_ALREADY_EXISTS. The folder changes whole or not at all.
//
// Ownership: none. Threads: any.
hivemem_status hivemem_store_save(const struct hivemem_store *store, const char *folder);

// Like hivemem_store_save, but it also replaces another store's folder, a damaged one, and tensors that another store
// has changed.
//
// Ownership: none. Threads: any.
hivemem_status hivemem_store_force_save(const struct hivemem_store *store, const char *folder);

// Adds a tensor to this store alone, under a key that is not yet taken. `group` may be NULL.
//
// Ownership: the store takes a handle of its own. Threads: exclusive `store`.
hivemem_status hivemem_store_insert(struct hivemem_store *store,
                                    const char *group,
                                    const char *name,
                                    const struct hivemem_tensor *tensor);

// Takes a tensor out of this store alone. `group` may be NULL.
//
// Ownership: other handles to it stay valid. Threads: exclusive `store`.
hivemem_status hivemem_store_remove(struct hivemem_store *store, const char *group, const char *name);

// A handle to the tensor of this key, with the handlers that it has now. `group` may be NULL.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_store_tensor(const struct hivemem_store *store,
                                    const char *group,
                                    const char *name,
                                    struct hivemem_tensor **out);

// The keys of all the tensors, or only of those that are graph data.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_store_keys(const struct hivemem_store *store, bool only_graph_data, struct hivemem_keys **out);

// Who owns the rows of a tensor that ranks made together. `group` may be NULL.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_store_policy(const struct hivemem_store *store,
                                    const char *group,
                                    const char *name,
                                    struct hivemem_policy **out);

// hivemem_tensor_pull, by key. `group` may be NULL.
//
// Ownership: none. Threads: any.
hivemem_status hivemem_store_pull(const struct hivemem_store *store,
                                  const char *group,
                                  const char *name,
                                  const int64_t *ids,
                                  size_t count,
                                  hivemem_dtype dtype,
                                  void *out,
                                  size_t capacity);

// hivemem_tensor_push, by key. `group` may be NULL.
//
// Ownership: none. Threads: any.
hivemem_status hivemem_store_push(const struct hivemem_store *store,
                                  const char *group,
                                  const char *name,
                                  const int64_t *ids,
                                  size_t count,
                                  hivemem_dtype dtype,
                                  const void *values,
                                  size_t len,
                                  hivemem_update update);

// It runs no collective, so the group keeps the tensors that ranks made together.
//
// Ownership: frees `store`. Threads: exclusive `store`.
void hivemem_store_free(struct hivemem_store *store);

// A collective that makes a mutable tensor, of which each rank initialises the rows that it owns. `group` and
// `options` may be NULL.
//
// Ownership: the store holds the tensor. Threads: exclusive `store` and `rank`.
hivemem_status hivemem_store_init_data(struct hivemem_store *store,
                                       const struct hivemem_rank *rank,
                                       const char *group,
                                       const char *name,
                                       hivemem_dtype dtype,
                                       const size_t *shape,
                                       size_t ndim,
                                       const struct hivemem_data_options *options);

// A collective that makes a mutable tensor of the ranks' slices, end to end in rank order. `shape` is that of this
// rank's slice, whose rows it owns. `group` may be NULL.
//
// Ownership: the values are copied. Threads: exclusive `store` and `rank`.
hivemem_status hivemem_store_put(struct hivemem_store *store,
                                 const struct hivemem_rank *rank,
                                 const char *group,
                                 const char *name,
                                 hivemem_dtype dtype,
                                 const size_t *shape,
                                 size_t ndim,
                                 const void *values,
                                 size_t len);

// A collective that maps the tensors which ranks have made together, in whatever role, and that this store lacks. It
// drops those that were deleted.
//
// Ownership: the store holds the tensors. Threads: exclusive `store` and `rank`.
hivemem_status hivemem_store_map_shared_data(struct hivemem_store *store, const struct hivemem_rank *rank);

// A collective of the ranks that made a tensor, which takes it out of their stores. `group` may be NULL.
//
// Ownership: other handles to it stay valid. Threads: exclusive `store` and `rank`.
hivemem_status hivemem_store_delete_data(struct hivemem_store *store,
                                         const struct hivemem_rank *rank,
                                         const char *group,
                                         const char *name);

// A collective of the ranks that made a tensor, after which nobody can write it. `group` may be NULL.
//
// Ownership: no process may hold another handle, array or mapping of it. Threads: exclusive `store` and `rank`.
hivemem_status hivemem_store_freeze(struct hivemem_store *store,
                                    const struct hivemem_rank *rank,
                                    const char *group,
                                    const char *name);

// A collective of the ranks that made `result`, which sets it to the bitwise OR of `a` and `b`.
//
// Ownership: none. Threads: exclusive `rank`.
hivemem_status hivemem_store_union(const struct hivemem_store *store,
                                   const struct hivemem_rank *rank,
                                   const struct hivemem_key *a,
                                   const struct hivemem_key *b,
                                   const struct hivemem_key *result);

// A collective that saves the first rank's mutable tensors. A kill leaves the old checkpoint or the new one, whole.
// Tensors of other keys stay in the folder. One of the same key is replaced if this store saved it or restored
// it, and is otherwise HIVEMEM_ERROR_ALREADY_EXISTS.
//
// Ownership: none. Threads: exclusive `rank`.
hivemem_status hivemem_store_checkpoint(const struct hivemem_store *store,
                                        const struct hivemem_rank *rank,
                                        const char *folder);

// Like hivemem_store_checkpoint, but it replaces the tensors of its keys whoever saved them, and a damaged checkpoint
// as a whole.
//
// Ownership: none. Threads: exclusive `rank`.
hivemem_status hivemem_store_force_checkpoint(const struct hivemem_store *store,
                                              const struct hivemem_rank *rank,
                                              const char *folder);

// A collective that overwrites the mutable tensors with those of a checkpoint, from a group of any size. It restores
// everything or nothing, and mends torn rows.
//
// Ownership: none. Threads: exclusive `rank`.
hivemem_status hivemem_store_restore(const struct hivemem_store *store,
                                     const struct hivemem_rank *rank,
                                     const char *folder);

// A collective after which pulls of a tensor through this store, and through handles taken from it later, call
// `handler`. On the shared transport it runs in the caller, and on the channel transport at the rows' owner.
// `group` and `release` may be NULL.
//
// Ownership: `release` gets `user` once, when the handler is gone, even if this call fails.
// Threads: exclusive `store` and `rank`. The handler may run on any threads at once.
hivemem_status hivemem_store_set_pull_handler(struct hivemem_store *store,
                                              const struct hivemem_rank *rank,
                                              const char *group,
                                              const char *name,
                                              hivemem_dtype dtype,
                                              hivemem_pull_handler handler,
                                              void *user,
                                              hivemem_release_function release);

// Like hivemem_store_set_pull_handler, for pushes. hivemem_tensor_modify keeps handlers that run at once from losing
// each other's changes. `group` and `release` may be NULL.
//
// Ownership: `release` gets `user` once, when the handler is gone, even if this call fails.
// Threads: exclusive `store` and `rank`. The handler may run on any threads at once.
hivemem_status hivemem_store_set_push_handler(struct hivemem_store *store,
                                              const struct hivemem_rank *rank,
                                              const char *group,
                                              const char *name,
                                              hivemem_dtype dtype,
                                              hivemem_push_handler handler,
                                              void *user,
                                              hivemem_release_function release);

// A collective that adds the weights to `store`, and each state as NAME.STATE. `group` and `options` may be NULL.
// If the store has been restored from a checkpoint that has them, they start from that.
//
// Ownership: the caller frees `*out`. Threads: exclusive `store` and `rank`.
hivemem_status hivemem_embedding_new(struct hivemem_store *store,
                                     const struct hivemem_rank *rank,
                                     const char *group,
                                     const char *name,
                                     size_t rows,
                                     size_t width,
                                     const struct hivemem_embedding_options *options,
                                     struct hivemem_embedding **out);

// The weights, to put in a dataset for a loader to gather.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_embedding_weights(const struct hivemem_embedding *embedding, struct hivemem_tensor **out);

// hivemem_tensor_pull, of the weights.
//
// Ownership: none. Threads: any.
hivemem_status hivemem_embedding_pull(const struct hivemem_embedding *embedding,
                                      const int64_t *ids,
                                      size_t count,
                                      float *out,
                                      size_t capacity);

// Notes a gradient for each of the rows `ids`, for the next step.
//
// Ownership: the gradients are copied. Threads: exclusive `embedding`.
hivemem_status hivemem_embedding_add_gradients(struct hivemem_embedding *embedding,
                                               const int64_t *ids,
                                               size_t count,
                                               const float *gradients,
                                               size_t len);

// Forgets the gradients that were noted since the last step.
//
// Ownership: none. Threads: exclusive `embedding`.
hivemem_status hivemem_embedding_clear_gradients(struct hivemem_embedding *embedding);

// Changes the learning rate. Every rank must have the same at the next step.
//
// Ownership: none. Threads: exclusive `embedding`.
hivemem_status hivemem_embedding_set_learning_rate(struct hivemem_embedding *embedding, double learning_rate);

// A collective that applies all ranks' gradients, and forgets them. A rank that has none calls it too.
//
// Ownership: none. Threads: exclusive `embedding` and `rank`.
hivemem_status hivemem_embedding_step(struct hivemem_embedding *embedding, const struct hivemem_rank *rank);

// Ownership: frees `embedding`, and leaves its tensors in the store. Threads: exclusive `embedding`.
void hivemem_embedding_free(struct hivemem_embedding *embedding);

// A homogeneous graph with no tensors yet. Edges may be in any order, and may repeat or loop.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_dataset_from_edges(size_t nodes,
                                          const int64_t *sources,
                                          const int64_t *destinations,
                                          size_t count,
                                          struct hivemem_dataset **out);

// A graph of any number of node and edge types, with no tensors yet.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_dataset_from_types(const struct hivemem_node_type *node_types,
                                          size_t node_type_count,
                                          const struct hivemem_edge_list *edge_lists,
                                          size_t edge_list_count,
                                          struct hivemem_dataset **out);

// The graph's own arrays for one edge type. Where there is only one, `edge_type` may be NULL.
//
// Ownership: the caller frees the three tensors in `*out`. Threads: any.
hivemem_status hivemem_dataset_csc(const struct hivemem_dataset *dataset,
                                   const char *edge_type,
                                   struct hivemem_csc *out);

// For each of `count` nodes from `first` on, the sum or mean of the rows of `tensor` at the sources of its in-edges.
// `dtype` is HIVEMEM_F64 if the tensor's is, and else HIVEMEM_F32. Where there is only one, `edge_type` may be NULL.
// If a handler or another process fails meanwhile, some rows may have been written.
//
// Ownership: none. Threads: any.
hivemem_status hivemem_dataset_aggregate(const struct hivemem_dataset *dataset,
                                         const char *edge_type,
                                         const struct hivemem_tensor *tensor,
                                         int64_t first,
                                         size_t count,
                                         hivemem_aggregate how,
                                         hivemem_dtype dtype,
                                         void *out,
                                         size_t capacity);

// Loads a saved dataset, such as one from `hivemem import`, and verifies its checksums. `options` may be NULL.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_dataset_open(const char *folder,
                                    const struct hivemem_open_options *options,
                                    struct hivemem_dataset **out);

// Generates a graph of communities, with the tensors "x", "y", "train_idx", "val_idx" and "test_idx". `options` may
// be NULL.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_dataset_generate(const struct hivemem_generate_options *options, struct hivemem_dataset **out);

// Saves to a folder that is new or empty, or that the dataset was opened from or has saved to. Tensors there that it
// never held stay. Another dataset's folder is HIVEMEM_ERROR_ALREADY_EXISTS. The folder changes whole or not at all.
//
// Ownership: none. Threads: any.
hivemem_status hivemem_dataset_save(const struct hivemem_dataset *dataset, const char *folder);

// Like hivemem_dataset_save, but it also replaces the folder of another dataset or of a store, a damaged one, and
// tensors that another program has changed.
//
// Ownership: none. Threads: any.
hivemem_status hivemem_dataset_force_save(const struct hivemem_dataset *dataset, const char *folder);

// A dataset's types and sizes.
//
// Ownership: the types last as long as `dataset`. Threads: any.
hivemem_status hivemem_dataset_describe(const struct hivemem_dataset *dataset, struct hivemem_dataset_info *out);

// Adds a tensor under a key that is not yet taken. A node or edge tensor has a row for each member of the type that
// `group` names. In a homogeneous graph `group` may be NULL. A tensor under a name that the stored format reserves,
// such as "original_id.numbers", must be what the format says.
//
// Ownership: the dataset takes a handle of its own. Threads: exclusive `dataset`.
hivemem_status hivemem_dataset_insert(struct hivemem_dataset *dataset,
                                      const char *group,
                                      const char *name,
                                      hivemem_domain domain,
                                      const struct hivemem_tensor *tensor);

// Takes a tensor out. `group` may be NULL.
//
// Ownership: other handles to it stay valid. Threads: exclusive `dataset`.
hivemem_status hivemem_dataset_remove(struct hivemem_dataset *dataset, const char *group, const char *name);

// A handle to the tensor of this key. `group` may be NULL.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_dataset_tensor(const struct hivemem_dataset *dataset,
                                      const char *group,
                                      const char *name,
                                      struct hivemem_tensor **out);

// A store with a handle to each tensor that the dataset has now, to list them or to checkpoint them.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_dataset_store(const struct hivemem_dataset *dataset, struct hivemem_store **out);

// Ownership: frees `dataset`. Its loaders and tensors stay valid. Threads: exclusive `dataset`.
void hivemem_dataset_free(struct hivemem_dataset *dataset);

// The IDs that the nodes had in the imported files, or NULL if those numbered them from 0. Where there is only one,
// `node_type` may be NULL.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_dataset_original_ids(const struct hivemem_dataset *dataset,
                                            const char *node_type,
                                            struct hivemem_names **out);

// Gives each of the `count` nodes of a type its original ID, which is then saved with the dataset. No two may be the
// same, and the type may have none yet. Where there is only one, `node_type` may be NULL.
//
// Ownership: the IDs are copied. Threads: exclusive `dataset`.
hivemem_status hivemem_dataset_set_original_integers(struct hivemem_dataset *dataset,
                                                     const char *node_type,
                                                     const int64_t *ids,
                                                     size_t count);

// Like hivemem_dataset_set_original_integers, for IDs that are text. `node_type` may be NULL.
//
// Ownership: the IDs are copied. Threads: exclusive `dataset`.
hivemem_status hivemem_dataset_set_original_texts(struct hivemem_dataset *dataset,
                                                  const char *node_type,
                                                  const char *const *texts,
                                                  size_t count);

// What the integers in a tensor stand for, or NULL unless it was imported from text. `group` may be NULL.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_dataset_class_names(const struct hivemem_dataset *dataset,
                                           const char *group,
                                           const char *name,
                                           struct hivemem_names **out);

// How many names there are.
//
// Ownership: none. Threads: any.
hivemem_status hivemem_names_len(const struct hivemem_names *names, size_t *out);

// The name of `number`, which is a node's ID or a class.
//
// Ownership: the text lasts as long as `names`. Threads: any.
hivemem_status hivemem_names_get(const struct hivemem_names *names, int64_t number, struct hivemem_name *out);

// The number that has this name, by a binary search, or HIVEMEM_ERROR_NOT_FOUND. "7" and 7 are the same name.
//
// Ownership: none. Threads: any.
hivemem_status hivemem_names_find_text(const struct hivemem_names *names, const char *text, int64_t *out);

// Like hivemem_names_find_text, for a name that is an integer.
//
// Ownership: none. Threads: any.
hivemem_status hivemem_names_find_integer(const struct hivemem_names *names, int64_t integer, int64_t *out);

// Ownership: frees `names`. Threads: exclusive `names`.
void hivemem_names_free(struct hivemem_names *names);

// Serves a dataset. A mutable tensor is served as a frozen copy, unless it is live. `options` may be NULL.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_host_start(const struct hivemem_dataset *dataset,
                                  const struct hivemem_host_options *options,
                                  struct hivemem_host **out);

// Serves one tensor live, with no graph, for hivemem_tensor_attach. `options` may be NULL.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_host_share(const struct hivemem_tensor *tensor,
                                  hivemem_live access,
                                  const struct hivemem_host_options *options,
                                  struct hivemem_host **out);

// Serves the dataset in a folder, which hivemem_host_reload then reads again. `options` may be NULL.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_host_open(const char *folder,
                                 const struct hivemem_host_options *options,
                                 struct hivemem_host **out);

// What clients attach to.
//
// Ownership: `*out` lasts as long as `host`. Threads: any.
hivemem_status hivemem_host_name(const struct hivemem_host *host, const char **out);

// Serves another dataset from now on, as one new generation, and gives its number. In a forked child it fails.
//
// Ownership: the host takes handles of its own. Threads: any.
hivemem_status hivemem_host_publish(const struct hivemem_host *host,
                                    const struct hivemem_dataset *dataset,
                                    uint64_t *out);

// Has the host `name`, in any process of this user, read its folder again. It gives the new generation's number.
//
// Ownership: none. Threads: any.
hivemem_status hivemem_host_reload(const char *name, uint64_t *out);

// Ownership: frees `host`. What clients have mapped stays valid. Threads: exclusive `host`.
void hivemem_host_free(struct hivemem_host *host);

// Maps the current dataset of the host `name`, with no copy. Another user's host is "NAME@USER" or
// "PATH@USER". A socket's path that anyone but that user, this one or root listens at is refused.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_dataset_attach(const char *name, struct hivemem_dataset **out);

// Like hivemem_dataset_attach, for the tensor that a host shares, or the only one of its dataset.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_tensor_attach(const char *name, struct hivemem_tensor **out);

// Like hivemem_dataset_attach, for a process that follows the host's generations.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_client_attach(const char *name, struct hivemem_client **out);

// The generation that a client is on.
//
// Ownership: the caller frees `*out`, which a refresh leaves as it is. Threads: any.
hivemem_status hivemem_client_dataset(const struct hivemem_client *client, struct hivemem_dataset **out);

// The number of that generation, from 1.
//
// Ownership: none. Threads: any.
hivemem_status hivemem_client_generation(const struct hivemem_client *client, uint64_t *out);

// Moves to the host's current generation, and says whether that is another.
//
// Ownership: none. Threads: exclusive `client`.
hivemem_status hivemem_client_refresh(struct hivemem_client *client, bool *out);

// Ownership: frees `client`. Threads: exclusive `client`.
void hivemem_client_free(struct hivemem_client *client);

// Divides the nodes into parts of nearly equal size with few edges between them, and records their owners in the
// dataset. No ID changes. `options` may be NULL.
//
// Ownership: none. Threads: exclusive `dataset`.
hivemem_status hivemem_dataset_partition(struct hivemem_dataset *dataset,
                                         size_t parts,
                                         const struct hivemem_partition_options *options,
                                         struct hivemem_partition_report *out);

// Like hivemem_dataset_partition, for a saved dataset, of which it loads only what it needs. `options` may be NULL.
//
// Ownership: none. Threads: any.
hivemem_status hivemem_partition_folder(const char *folder,
                                        size_t parts,
                                        const struct hivemem_partition_options *options,
                                        struct hivemem_partition_report *out);

// A dataset's partition book, or NULL if it is not partitioned.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_dataset_partition_book(const struct hivemem_dataset *dataset, struct hivemem_book **out);

// The policy "node~TYPE" or "edge~SOURCE:RELATION:DESTINATION". "node" and "edge" alone name the only type of that
// kind or, where there are several, the homogeneous IDs.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_book_policy(const struct hivemem_book *book, const char *name, struct hivemem_policy **out);

// The homogeneous IDs of nodes or edges of one type.
//
// Ownership: none. Threads: any.
hivemem_status hivemem_book_to_homogeneous(const struct hivemem_book *book,
                                           hivemem_domain domain,
                                           const char *type_name,
                                           const int64_t *ids,
                                           size_t count,
                                           int64_t *out,
                                           size_t capacity);

// The type and the ID within it, for each homogeneous ID.
//
// Ownership: none. Threads: any.
hivemem_status hivemem_book_to_typed(const struct hivemem_book *book,
                                     hivemem_domain domain,
                                     const int64_t *ids,
                                     size_t count,
                                     struct hivemem_typed_id *out,
                                     size_t capacity);

// Ownership: frees `book`. Threads: exclusive `book`.
void hivemem_book_free(struct hivemem_book *book);

// A loader whose seeds are nodes. No worker starts until an epoch does.
//
// Ownership: the caller frees `*out`, which keeps what it needs of the dataset and the options. Threads: any.
hivemem_status hivemem_node_loader(const struct hivemem_dataset *dataset,
                                   const struct hivemem_loader_options *options,
                                   struct hivemem_loader **out);

// A loader whose seeds are links. `links` may be NULL.
//
// Ownership: the caller frees `*out`, which keeps what it needs of the dataset and the options. Threads: any.
hivemem_status hivemem_link_loader(const struct hivemem_dataset *dataset,
                                   const struct hivemem_loader_options *options,
                                   const struct hivemem_link_options *links,
                                   struct hivemem_loader **out);

// Call this at the top of `main`, in a program whose loaders use `processes`. In a sampler process it serves the
// loader and exits. In any other it returns at once.
//
// Ownership: none. Threads: the main one.
hivemem_status hivemem_sampler_enter(void);

// The number of batches in an epoch. It is the same for every shard.
//
// Ownership: none. Threads: any.
hivemem_status hivemem_loader_len(const struct hivemem_loader *loader, size_t *out);

// The hit rate and the bytes read so far.
//
// Ownership: none. Threads: any.
hivemem_status hivemem_loader_get_statistics(const struct hivemem_loader *loader,
                                             struct hivemem_loader_statistics *out);

// The batches of epoch `number` from step `first` on, which is 0 unless the epoch is resumed.
//
// Ownership: the caller frees `*out`, which may outlast `loader`. Threads: any.
hivemem_status hivemem_loader_epoch(const struct hivemem_loader *loader,
                                    uint64_t number,
                                    size_t first,
                                    struct hivemem_epoch **out);

// Makes one batch on this thread, for serving or for a schedule of your own. The seeds `ids` are nodes or, in a link
// loader, edges. Its cost follows the batch, and not the graph. `options` may be NULL.
//
// Ownership: the caller frees `*out`, which may outlast `loader`. Threads: any.
hivemem_status hivemem_loader_sample(const struct hivemem_loader *loader,
                                     const int64_t *ids,
                                     size_t len,
                                     const struct hivemem_sample_options *options,
                                     struct hivemem_batch **out);

// Ownership: frees `loader`. Its epochs and batches stay valid. Threads: exclusive `loader`.
void hivemem_loader_free(struct hivemem_loader *loader);

// The next batch, or NULL once the epoch has ended, as it does after an error. Any number of batches may be held.
//
// Ownership: the caller frees `*out`, which may outlast `epoch`.
// Threads: exclusive `epoch`.
hivemem_status hivemem_epoch_next(struct hivemem_epoch *epoch, struct hivemem_batch **out);

// Waits for up to so many seconds until hivemem_epoch_next need not wait, and says whether that is so.
//
// Ownership: none. Threads: as for hivemem_epoch_next.
hivemem_status hivemem_epoch_wait(struct hivemem_epoch *epoch, double seconds, bool *out);

// Ownership: frees `epoch`, and stops its workers. Its batches stay valid. Threads: exclusive `epoch`.
void hivemem_epoch_free(struct hivemem_epoch *epoch);

// A batch's step and size.
//
// Ownership: none. Threads: any.
hivemem_status hivemem_batch_describe(const struct hivemem_batch *batch, struct hivemem_batch_info *out);

// One of a batch's arrays, or HIVEMEM_ERROR_NOT_FOUND if its loader makes none such. For the seeds' node type, for
// the only edge type, and for a field of no type, `type_name` may be NULL.
//
// Ownership: the view lasts as long as `batch`. Threads: any.
hivemem_status hivemem_batch_view(const struct hivemem_batch *batch,
                                  hivemem_field field,
                                  const char *type_name,
                                  struct hivemem_view *out);

// Like hivemem_batch_view, as an array, which is the way to DLPack. `type_name` may be NULL.
//
// Ownership: the caller frees `*out`, which keeps the whole batch. Threads: any.
hivemem_status hivemem_batch_array(const struct hivemem_batch *batch,
                                   hivemem_field field,
                                   const char *type_name,
                                   struct hivemem_array **out);

// The keys of all the arrays that sampling has made, such as "n_id". In a heterogeneous graph, the group of a node or
// edge type's array is the name of that type.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_batch_array_keys(const struct hivemem_batch *batch, struct hivemem_keys **out);

// The array that has one of those keys. `group` may be NULL.
//
// Ownership: the view lasts as long as `batch`. Threads: any.
hivemem_status hivemem_batch_named_view(const struct hivemem_batch *batch,
                                        const char *group,
                                        const char *name,
                                        struct hivemem_view *out);

// Like hivemem_batch_named_view, as an array, which is the way to DLPack. `group` may be NULL.
//
// Ownership: the caller frees `*out`, which keeps the whole batch. Threads: any.
hivemem_status hivemem_batch_named_array(const struct hivemem_batch *batch,
                                         const char *group,
                                         const char *name,
                                         struct hivemem_array **out);

// The gathered rows of a tensor: one for each of the batch's nodes or edges of its type. `group` may be NULL.
//
// Ownership: the view lasts as long as `batch`. Threads: any.
hivemem_status hivemem_batch_rows_view(const struct hivemem_batch *batch,
                                       const char *group,
                                       const char *name,
                                       struct hivemem_view *out);

// Like hivemem_batch_rows_view, as an array, which is the way to DLPack. `group` may be NULL.
//
// Ownership: the caller frees `*out`, which keeps the whole batch. Threads: any.
hivemem_status hivemem_batch_rows_array(const struct hivemem_batch *batch,
                                        const char *group,
                                        const char *name,
                                        struct hivemem_array **out);

// The keys of the gathered tensors.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_batch_keys(const struct hivemem_batch *batch, struct hivemem_keys **out);

// The block of a model's layer, from 0. The last gives the seeds' outputs. A bidirectional or induced batch has none.
// For the only edge type, `edge_type` may be NULL.
//
// Ownership: the arrays last as long as `batch`. Threads: any.
hivemem_status hivemem_batch_block(const struct hivemem_batch *batch,
                                   size_t layer,
                                   const char *edge_type,
                                   struct hivemem_block *out);

// Ownership: frees `batch`. Its buffers go back to the loader with its last array. Threads: exclusive `batch`.
void hivemem_batch_free(struct hivemem_batch *batch);

// Writes a dataset to `folder`, from edge lists, matrices or arrays, as `hivemem import` does. If that fails, the
// folder is as it was. `report` gets, as HIVEMEM_U8, the JSON that the command prints, whose "notes" say what should
// be checked. `options` and `report` may be NULL.
//
// Ownership: the caller frees `*report`. Threads: any.
hivemem_status hivemem_import(const char *const *files,
                              size_t file_count,
                              const char *folder,
                              const struct hivemem_import_options *options,
                              struct hivemem_array **report);

// No arrays yet.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_arrays_new(struct hivemem_arrays **out);

// Adds an array under a name that is not yet taken.
//
// Ownership: the values are copied. Threads: exclusive `arrays`.
hivemem_status hivemem_arrays_add(struct hivemem_arrays *arrays,
                                  const char *name,
                                  hivemem_dtype dtype,
                                  const size_t *shape,
                                  size_t ndim,
                                  const void *values,
                                  size_t len);

// Adds an array of text, as `count` strings in row-major order.
//
// Ownership: the texts are copied. Threads: exclusive `arrays`.
hivemem_status hivemem_arrays_add_texts(struct hivemem_arrays *arrays,
                                        const char *name,
                                        const size_t *shape,
                                        size_t ndim,
                                        const char *const *texts,
                                        size_t count);

// The elements of the array of text that has this name, in row-major order, as keys with no group. A text with a NUL in
// it is refused, which in a stage blames the request.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_arrays_texts(const struct hivemem_arrays *arrays, const char *name, struct hivemem_keys **out);

// The array of this name, where it lies.
//
// Ownership: the view lasts as long as `arrays`. Threads: any.
hivemem_status hivemem_arrays_view(const struct hivemem_arrays *arrays, const char *name, struct hivemem_view *out);

// Like hivemem_arrays_view, as an array, which is the way to DLPack.
//
// Ownership: the caller frees `*out`, which keeps all the arrays. Threads: any.
hivemem_status hivemem_arrays_array(const struct hivemem_arrays *arrays, const char *name, struct hivemem_array **out);

// The arrays' names, as keys with no group.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_arrays_keys(const struct hivemem_arrays *arrays, struct hivemem_keys **out);

// Ownership: frees `arrays`. Threads: exclusive `arrays`.
void hivemem_arrays_free(struct hivemem_arrays *arrays);

// Connects to the servable of this name or address.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_caller_connect(const char *name, struct hivemem_caller **out);

// The outputs for these inputs, within so many seconds or, with 0, within the servable's timeout.
//
// Ownership: the caller frees `*out`. Threads: any, and their calls go on side by side.
hivemem_status hivemem_caller_call(const struct hivemem_caller *caller,
                                   const struct hivemem_arrays *inputs,
                                   double seconds,
                                   struct hivemem_arrays **out);

// Whether all ranks serve, and the server is not draining.
//
// Ownership: none. Threads: any.
hivemem_status hivemem_caller_is_ready(const struct hivemem_caller *caller, bool *out);

// Ownership: frees `caller`. Threads: exclusive `caller`.
void hivemem_caller_free(struct hivemem_caller *caller);

// Whether hivemem_server_launch has started this process, or one that started it, as a rank.
//
// Ownership: none. Threads: any.
bool hivemem_servable_is_rank(void);

// Runs `body` as a rank of the server that launched this process, until that stops. The two must declare the same
// servable. From here on SIGTERM and SIGINT do not end this process, so that its server can drain.
//
// Ownership: none. Threads: any, and `body` runs on the calling one.
hivemem_status hivemem_servable_join(const struct hivemem_servable *servable, hivemem_stage_function body, void *user);

// A stage's number and its ranks.
//
// Ownership: the ranks last as long as `stage`. Threads: that of the stage's function.
hivemem_status hivemem_stage_describe(const struct hivemem_stage *stage, struct hivemem_stage_info *out);

// The dataset of the host that the servable follows. One batch finds the same generation in every stage.
//
// Ownership: the caller frees `*out`. Threads: that of the stage's function.
hivemem_status hivemem_stage_dataset(const struct hivemem_stage *stage, struct hivemem_dataset **out);

// The number of that generation.
//
// Ownership: none. Threads: that of the stage's function.
hivemem_status hivemem_stage_generation(const struct hivemem_stage *stage, uint64_t *out);

// Says that this rank is ready, and runs `function` on each batch until the server stops. If any rank's function
// fails, the batch is run again in halves, until the requests that cause it fail alone. Between batches the call
// uses the stage's `rank` itself, and its `group` if it follows a host.
//
// Ownership: none. Threads: that of the stage's function.
hivemem_status hivemem_stage_serve(const struct hivemem_stage *stage, hivemem_batch_function function, void *user);

// Copies an output into shared memory. Only a stage's last rank is heard.
//
// Ownership: the values are copied. Threads: exclusive `outputs`.
hivemem_status hivemem_outputs_put(struct hivemem_outputs *outputs,
                                   const char *name,
                                   hivemem_dtype dtype,
                                   const size_t *shape,
                                   size_t ndim,
                                   const void *values,
                                   size_t len);

// Like hivemem_outputs_put, for `count` strings.
//
// Ownership: the texts are copied. Threads: exclusive `outputs`.
hivemem_status hivemem_outputs_put_texts(struct hivemem_outputs *outputs,
                                         const char *name,
                                         const size_t *shape,
                                         size_t ndim,
                                         const char *const *texts,
                                         size_t count);

// Starts a server with forked ranks that each run `body`, and waits until it is ready. Ranks inherit the handles and
// the memory that exist now, after a restart too.
//
// Ownership: the caller frees `*out`. Threads: the process must have only one, and has more from then on.
hivemem_status hivemem_server_fork(const struct hivemem_servable *servable,
                                   hivemem_stage_function body,
                                   void *user,
                                   struct hivemem_server **out);

// Like hivemem_server_fork, for a program that has threads. Each rank runs `command`, which is a program and its
// arguments, and that calls hivemem_servable_join.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_server_launch(const struct hivemem_servable *servable,
                                     const char *const *command,
                                     size_t words,
                                     struct hivemem_server **out);

// The way to call a server from its own process.
//
// Ownership: the caller frees `*out`. Threads: any.
hivemem_status hivemem_server_caller(const struct hivemem_server *server, struct hivemem_caller **out);

// The port on which a server serves HTTP, or 0 if it does not.
//
// Ownership: none. Threads: any.
hivemem_status hivemem_server_http_port(const struct hivemem_server *server, uint16_t *out);

// Waits for so many seconds, unless the server gives up restarting its ranks, and then fails with why.
//
// Ownership: none. Threads: any.
hivemem_status hivemem_server_wait(const struct hivemem_server *server, double seconds);

// Serves until SIGTERM or SIGINT, which it handles meanwhile, and then stops.
//
// Ownership: the caller still frees `server`. Threads: exclusive `server`.
hivemem_status hivemem_server_run(struct hivemem_server *server);

// Refuses new requests, answers those that it has, and ends the ranks. It fails if the server had given up.
//
// Ownership: the caller still frees `server`. Threads: exclusive `server`.
hivemem_status hivemem_server_stop(struct hivemem_server *server);

// Ownership: frees `server`, and first stops it if it runs. Threads: exclusive `server`.
void hivemem_server_free(struct hivemem_server *server);

// Like hivemem_fork, for a test. Each rank's output is kept apart, and goes to the standard error if the test fails. A
// rank that crashes, or that is busy at the timeout, prints its stack. The status is HIVEMEM_ERROR_ASSERTION if any
// rank's was, else the group's error, and else HIVEMEM_ERROR_SKIPPED if a rank skipped the test. `options` and
// `results` may be NULL.
//
// Ownership: the caller frees each result. Threads: the process must have only one.
hivemem_status hivemem_test_run(size_t ranks,
                                const struct hivemem_test_options *options,
                                hivemem_rank_function body,
                                void *user,
                                struct hivemem_array **results);

// Like hivemem_fail, with HIVEMEM_ERROR_ASSERTION. A test's rank then fails, whatever it returns. The macros of
// hivemem/testing.h call it.
//
// Ownership: the message is copied. Threads: any.
hivemem_status hivemem_test_fail(const char *message);

// Like hivemem_fail, with HIVEMEM_ERROR_SKIPPED, which a test's rank returns to skip the test.
//
// Ownership: the message is copied. Threads: any.
hivemem_status hivemem_test_skip(const char *message);

// Has forked ranks call `reset` as they start, and `write` as they end. The end of this header does so for gcov and
// for LLVM, so a program need not. `reset` may be NULL.
//
// Ownership: none. Threads: any.
hivemem_status hivemem_note_coverage(hivemem_coverage_function reset, hivemem_coverage_function write);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* HIVEMEM_H */

// A forked rank skips the exit handlers that write coverage counts. An instrumented program hides the functions that
// do so from the library, and so passes them on as it starts. In any other program they are null.
#if defined(__GNUC__) && !defined(HIVEMEM_NOTES_COVERAGE)
#define HIVEMEM_NOTES_COVERAGE
#define HIVEMEM_WEAK(name) __attribute__((weakref(name)))
static void hivemem_gcov_reset(void) HIVEMEM_WEAK("__gcov_reset");
static void hivemem_gcov_dump(void) HIVEMEM_WEAK("__gcov_dump");
static void hivemem_gcov_exit(void) HIVEMEM_WEAK("__gcov_exit");
static void hivemem_llvm_reset(void) HIVEMEM_WEAK("__llvm_profile_reset_counters");
static void hivemem_llvm_write(void) HIVEMEM_WEAK("__llvm_profile_write_file");
static hivemem_status hivemem_weak_note(void (*)(void), void (*)(void)) HIVEMEM_WEAK("hivemem_note_coverage");
#undef HIVEMEM_WEAK

__attribute__((constructor)) static void hivemem_pass_on_coverage(void) {
    void (*gcov_write)(void) = hivemem_gcov_dump ? hivemem_gcov_dump : hivemem_gcov_exit;
    if (hivemem_weak_note && gcov_write) hivemem_weak_note(hivemem_gcov_reset, gcov_write);
    if (hivemem_weak_note && hivemem_llvm_write) hivemem_weak_note(hivemem_llvm_reset, hivemem_llvm_write);
}
#endif
