// A whole job with no command: importing, original IDs, integers as floats, and live tensors.

#include "check.h"

static void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

// Frees the report.
static bool says(hivemem_array *report, const char *part) {
    hivemem_view view;
    OK(hivemem_array_view(report, &view));
    char *text = memcpy(calloc(view.len + 1, 1), view.data, view.len);
    bool found = strstr(text, part);
    free(text);
    hivemem_array_free(report);
    return found;
}

static int64_t node_of(const hivemem_dataset *data, const char *id) {
    hivemem_names *ids;
    int64_t node;
    OK(hivemem_dataset_original_ids(data, NULL, &ids));
    OK(hivemem_names_find_text(ids, id, &node));
    hivemem_names_free(ids);
    return node;
}

static void files_are_imported_with_options_and_integers_are_pulled_as_floats(void) {
    write_file("edges.csv", "note;payer;payee\nx;bob;ann\ny;ann;cy\n");
    write_file("nodes.csv", "who,age,visits\nann,31,4\nbob,45,0\ncy,27,9\n");
    hivemem_table_options edges = {.size = sizeof edges, .source = "payee", .destination = "payer", .delimiter = ";"};
    edges.ignore = (const char *[]){"note"}, edges.ignore_count = 1;
    hivemem_table_options nodes = {.size = sizeof nodes, .id = "who", .header = HIVEMEM_HEADER_YES};
    hivemem_import_options options = {.size = sizeof options, .edge_options = &edges, .node_options = &nodes};
    options.nodes = &(hivemem_node_table){NULL, "nodes.csv"}, options.node_table_count = 1;
    options.dtypes = &(hivemem_conversion){{NULL, "x"}, HIVEMEM_I16}, options.dtype_count = 1;
    options.undirected = options.dry_run = true;

    const char *files[] = {"edges.csv"};
    hivemem_array *report;
    hivemem_dataset *data;
    OK(hivemem_import(files, 1, "out", &options, &report));
    CHECK(says(report, "\"role\":\"source\",\"tensor\":null,\"title\":\"payee\"") &&
          hivemem_dataset_open("out", NULL, &data));
    options.dry_run = false;
    OK(hivemem_import(files, 1, "out", &options, &report));
    CHECK(says(report, "\"added_edges\":2"));
    FAILS(HIVEMEM_ERROR_ALREADY_EXISTS, "pass force = true", hivemem_import(files, 1, "out", &options, NULL));
    edges.delimiter = "ab";
    FAILS(HIVEMEM_ERROR_INVALID, "one character", hivemem_import(files, 1, "out", &options, NULL));

    hivemem_tensor *x;
    float row[2];
    OK(hivemem_dataset_open("out", NULL, &data));
    OK(hivemem_dataset_tensor(data, NULL, "x", &x));
    FAILS(HIVEMEM_ERROR_WRONG_DTYPE, "i16", hivemem_tensor_pull(x, IDS(0), HIVEMEM_F32, row, 2));
    OK(hivemem_tensor_pull_as(x, (int64_t[]){node_of(data, "cy")}, 1, HIVEMEM_F32, row, 2));
    CHECK(same_floats(row, FLOATS(27, 9)));
    hivemem_tensor_free(x);
    hivemem_dataset_free(data);
}

static void an_ambiguous_file_names_the_fields_that_settle_it(void) {
    write_file("edges.csv", "k,p1,p2\n0,5,7\n1,7,9\n2,9,5\n3,5,9\n4,7,5\n5,9,7\n");
    CHECK(hivemem_import((const char *[]){"edges.csv"}, 1, "out", NULL, NULL) != HIVEMEM_OK);
    CHECK(strstr(hivemem_last_error(), "edge_options.source = \"p1\", edge_options.destination = \"p2\""));
}

static void a_graph_that_a_program_builds_gets_original_ids(void) {
    for (int are_texts = 0; are_texts < 2; ++are_texts) {
        hivemem_dataset *data;
        OK(hivemem_dataset_from_edges(2, (int64_t[]){0}, (int64_t[]){1}, 1, &data));
        FAILS(HIVEMEM_ERROR_INVALID, "both have", hivemem_dataset_set_original_integers(data, NULL, IDS(5, 5)));
        if (are_texts) OK(hivemem_dataset_set_original_texts(data, NULL, (const char *[]){"b", "42"}, 2));
        else OK(hivemem_dataset_set_original_integers(data, NULL, IDS(900, 42)));
        CHECK(node_of(data, "42") == 1);
        hivemem_dataset_free(data);
    }
}

static void a_hosts_options_make_a_tensor_live(void) {
    hivemem_dataset *data;
    hivemem_tensor *own, *seen;
    OK(hivemem_dataset_from_edges(2, NULL, NULL, 0, &data));
    OK(hivemem_tensor_zeros(HIVEMEM_F32, SHAPE(2), &own));
    OK(hivemem_dataset_insert(data, NULL, "scores", HIVEMEM_DOMAIN_NODE, own));
    hivemem_host_options options = {.size = sizeof options, .live_count = 1};
    options.live = &(hivemem_live_tensor){{NULL, "scores"}, HIVEMEM_LIVE_READ_ONLY};
    hivemem_host *host;
    const char *name;
    OK(hivemem_host_start(data, &options, &host));
    OK(hivemem_host_name(host, &name));
    OK(hivemem_tensor_attach(name, &seen));

    hivemem_view view;
    bool is_writable;
    OK(hivemem_tensor_view(seen, &view));
    OK(hivemem_tensor_is_writable(seen, &is_writable));
    OK(hivemem_tensor_push(own, IDS(1), HIVEMEM_F32, FLOATS(9), HIVEMEM_UPDATE_ASSIGN));
    CHECK(holds(view, HIVEMEM_F32, FLOATS(0, 9)) && !view.writable && !is_writable);
    FAILS(HIVEMEM_ERROR_FROZEN, "read-only",
          hivemem_tensor_push(seen, IDS(1), HIVEMEM_F32, FLOATS(1), HIVEMEM_UPDATE_ADD));
    hivemem_host_free(host);
    hivemem_tensor_free(seen);
    hivemem_tensor_free(own);
    hivemem_dataset_free(data);
}

const test_case job_cases[] = {
    CASE(files_are_imported_with_options_and_integers_are_pulled_as_floats),
    CASE(an_ambiguous_file_names_the_fields_that_settle_it),
    CASE(a_graph_that_a_program_builds_gets_original_ids),
    CASE(a_hosts_options_make_a_tensor_live),
    {0},
};
