"""Related tables, from a schema or from their folder."""

import hivemem
import numpy as np
import pandas as pd
import pytest
from importer import Importer, classes, named_edges, values

SCHEMA = """tables:
  orders: {file: orders.csv, key: id, time: placed, references: {customer: customers}}
  customers: {file: customers.csv, key: id}
"""
CUSTOMERS = "id,age,city\nB-2,30,Oslo\nA-1,41,Lima\n#3,25,Oslo\n"
ORDERS = (
    "id,customer,placed,total\n9,A-1,2024-01-02,5.5\n7,,2024-01-01,1\n8,B-2,2024-01-03 00:00:10,2\n6,A-1,2024-01-04,3\n"
)
PLACED_BY, PLACED = ("orders", "f2p_customer", "customers"), ("customers", "rev_f2p_customer", "orders")
NEW_YEAR = 1704067200


@pytest.fixture
def shop(tmp_path):
    return Importer(tmp_path).write(shop_yaml=SCHEMA, customers_csv=CUSTOMERS, orders_csv=ORDERS)


def test_each_row_is_a_node_under_its_key_and_each_reference_an_edge_both_ways(shop):
    data = shop.read("shop.yaml")
    assert data.node_types == {"orders": 4, "customers": 3}
    assert list(data.original_ids("orders")) == [9, 7, 8, 6] and data.original_ids("customers").index("#3") == 2
    assert named_edges(data, PLACED_BY) == [(9, "A-1"), (8, "B-2"), (6, "A-1")]
    assert named_edges(data, PLACED) == [("B-2", 8), ("A-1", 9), ("A-1", 6)]
    assert values(data, ("orders", "time")) == [NEW_YEAR + seconds for seconds in (86400, 0, 172810, 259200)]
    assert data["orders", "time"].dtype == "int64"
    assert values(data, ("orders", "x")) == [[5.5], [1], [2], [3]] and values(data, ("customers", "x")) == [
        [30],
        [41],
        [25],
    ]
    assert classes(data, ("customers", "city")) == ["Oslo", "Lima", "Oslo"]
    assert shop.read(".").edge_types == data.edge_types


def test_tables_may_refer_to_themselves_and_in_a_circle_and_by_their_key_and_may_have_none(shop):
    shop.write(
        staff_csv="no,boss,Team\n5,,a\n3,5.0,b\n4,3.0,NULL\n",
        teams_csv="name,lead\nb,3\na,5\n",
        badges_csv="holder,level\n4,1\n5,2\n",
        log_csv="who\n3\n3\n",
        shop_yaml="""tables:
          staff: {file: staff.csv, key: "no", references: {boss: staff, team: teams}}
          teams: {file: teams.csv, key: name, references: {lead: staff}}
          badges: {file: badges.csv, key: holder, references: {holder: staff}}
          log: {file: log.csv, references: {who: staff}}""",
    )
    data = shop.read("shop.yaml")
    edges = {of[1]: named_edges(data, of) for of in data.edge_types if of[1].startswith("f2p")}
    assert edges == {
        "f2p_boss": [(3, 5), (4, 3)],
        "f2p_team": [(5, "a"), (3, "b")],
        "f2p_lead": [("b", 3), ("a", 5)],
        "f2p_holder": [(4, 4), (5, 5)],
        "f2p_who": [(0, 3), (1, 3)],
    }
    assert data.original_ids("log") is None and len(data.edge_types) == 10


@pytest.mark.parametrize("keys", [[10, 2**62, -3], ["007", "7", "NA"], ["b" * 30 + end for end in "zyx"]])
@pytest.mark.parametrize("formats", [("csv", "parquet"), ("parquet", "csv"), ("parquet", "parquet")])
def test_keys_match_across_formats(shop, keys, formats):
    kind = "Int64" if isinstance(keys[0], int) else "string"
    tables = pd.DataFrame({"id": keys}), pd.DataFrame({"to": pd.array([keys[2], None, keys[0], keys[1]], kind), "v": 1})
    for name, table, ending in zip("pc", tables, formats, strict=True):
        getattr(table, f"to_{ending}")(shop.folder / f"{name}.{ending}", index=False)
    shop.write(
        s_yaml=f"tables: {{p: {{file: p.{formats[0]}, key: id}}, c: {{file: c.{formats[1]}, references: {{to: p}}}}}}"
    )
    data = shop.read("s.yaml" + (" --ids text" if keys[0] == "007" else ""))
    assert named_edges(data, ("c", "f2p_to", "p")) == [(0, keys[2]), (2, keys[0]), (3, keys[1])]
    assert data.original_ids("p").find(keys).tolist() == [0, 1, 2]


def test_a_reference_to_no_row_is_refused_with_its_place_and_count_or_dropped(shop):
    shop.write(orders_csv=ORDERS + "1,a-1,2024-02-01,1\n2,Z,2024-02-01,1\n")
    message = shop.refusal("shop.yaml")
    assert 'orders.csv line 6, column 2: no row of "customers" has the key "a-1"; 2 of this column\'s 5' in message
    assert "--drop-dangling" in message
    report = hivemem.import_dataset(shop.folder / "shop.yaml", shop.folder / "other", drop_dangling=True)
    assert report.dropped_dangling == 2 and report.edge_types[PLACED_BY] == 3 and report.node_types["orders"] == 6


def test_words_among_references_to_numbers_dangle_unless_they_say_missing(shop):
    shop.write(
        customers_csv="id\n1\n2\n", orders_csv="id,customer,placed\n1,2,5\n2,,5\n3,N/A,5\n4,-1,5\n5,two,5\n6,1,5\n"
    )
    assert '"-1"; 2 of this column\'s 4' in shop.refusal("shop.yaml")
    data = shop.read("shop.yaml --missing=-1,two")
    assert named_edges(data, PLACED_BY) == [(1, 2), (6, 1)]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        (
            {"customers_csv": CUSTOMERS + "A-1,1,X\nB-2,1,X\n"},
            'line 5, column 1: a row further up has the key "A-1" too, and 2 of',
        ),
        ({"customers_csv": CUSTOMERS + ",1,X\n"}, "line 5, column 1: the ID is missing"),
        ({"orders_csv": ORDERS + "1,A-1,,1\n"}, "line 6, column 3: the time is missing in 1 of the table's 5 rows"),
        ({"orders_csv": "id,customer,placed\n1,A-1,1704067200000\n"}, "give the table a time_unit"),
        ({"orders_csv": "id,customer,placed\n1,A-1,01/02/2024\n"}, '{time_format: "%d/%m/%Y"} in the schema'),
        ({"orders_csv": "id,customer,placed\n1,1,5\n"}, "check that the schema names the right key"),
        ({"shop_yaml": SCHEMA.replace("time:", "tmie:")}, "unknown field `tmie`"),
        ({"shop_yaml": SCHEMA.replace("time: placed", "time: paced")}, 'it has no column "paced"'),
        ({"shop_yaml": SCHEMA.replace(": customers}", ": clients}")}, '"clients", which is not among the tables'),
        ({"shop_yaml": SCHEMA.replace("csv, key: id}", "csv}")}, "has no key; give it one"),
        ({"shop_yaml": SCHEMA + "  orders: {file: orders.csv}\n"}, 'duplicate entry with key "orders"'),
        ({"shop_yaml": SCHEMA.replace("orders.csv", "gone.csv")}, "gone.csv"),
        ({"shop_yaml": ""}, "it is no schema of tables"),
    ],
)
def test_a_fault_is_named(shop, changes, expected):
    assert expected in shop.write(**changes).refusal("shop.yaml")


def test_a_tables_entry_says_how_to_read_it(shop):
    entry = 'time_unit: ms, label: paid, classes: [zip], ignore: [note], delimiter: ";", decimal: ",", references'
    shop.write(
        shop_yaml=SCHEMA.replace("references", entry),
        orders_csv="id;customer;placed;paid;zip;note;total\n1;A-1;1704067200500;1;75001;x;1,250\n",
    )
    data = shop.read("shop.yaml")
    tensors = {key[1]: values(data, key) for key in data if key[0] == "orders" and data.domain(key) == "node"}
    assert tensors == {"time": [NEW_YEAR + 0.5], "y": [1], "zip": [0], "x": [[1.25]]}
    assert "is not for related tables" in shop.refusal("shop.yaml --node-ignore note")


def test_a_later_import_keeps_the_numbers_of_an_earlier_one(shop):
    shop.read("shop.yaml").save(shop.folder / "earlier")
    data = shop.write(customers_csv="id,age\nC-9,1\nA-1,2\nB-2,3\n").read("shop.yaml --ids-from earlier")
    assert list(data.original_ids("customers")) == ["B-2", "A-1", "#3", "C-9"]
    assert values(data, ("customers", "x")) == [[3], [2], [0], [1]]
    assert named_edges(data, PLACED) == [("B-2", 8), ("A-1", 9), ("A-1", 6)]


def test_a_folder_with_no_schema_gets_one_proposed_that_imports_once_it_is_saved(tmp_path):
    folder, rng = tmp_path / "db", np.random.default_rng(0)
    folder.mkdir()
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=60), "D")
    tables = {
        "categories.csv": {"id": range(1, 4), "title": list("abc")},
        "products.csv": {"sku": [f"P{n}" for n in range(20)], "category_id": rng.integers(1, 4, 20), "stock": 2},
        "people.csv": {"ID": range(100, 130), "born": days[:30], "manager_id": [None, *[100] * 29], "kids": 1},
        "orders.parquet": {
            "order_id": range(1, 61),
            "buyer id": rng.integers(100, 130, 60),
            "item": [f"P{n % 20}" for n in range(60)],
            "shipped": days + pd.Timedelta(days=3),
            "ordered_at": days,
        },
        "order notes.csv": {"order_id": [1, 1, 5], "stars": [1, 2, 3]},
    }
    for name, columns in tables.items():
        getattr(pd.DataFrame(columns), f"to_{name.split('.')[1]}")(folder / name, index=False)
    files = Importer(tmp_path)
    schema = hivemem.import_spec(folder).proposed_schema
    assert "dates in shipped" in schema and schema.partition("\n")[2] in files.refusal("db")
    (folder / "schema.yaml").write_text(files.attempt("db --dry-run")[1])
    data = files.read("db")
    assert {of for of in data.edge_types if of[1].startswith("f2p")} == {
        ("products", "f2p_category_id", "categories"),
        ("people", "f2p_manager_id", "people"),
        ("orders", "f2p_buyer id", "people"),
        ("orders", "f2p_item", "products"),
        ("order notes", "f2p_order_id", "orders"),
    }
    assert [key for key in data if key[1] == "time"] == [("orders", "time")] and data.original_ids(
        "order notes"
    ) is None
    assert values(data, ("orders", "time")) == [int(day.timestamp()) for day in days]


@pytest.mark.parametrize("seed", range(25))
def test_no_batch_of_a_random_schema_has_a_row_from_after_its_seed_or_before_its_window(tmp_path, seed):
    rng = np.random.default_rng(seed)
    keys = {
        f"t{n}": [f"k{key}" if n % 2 else key for key in rng.permutation(rng.integers(1, 40)) * 3]
        for n in range(rng.integers(1, 5))
    }
    times, entries, unit = {}, [], rng.choice([1, 0.25])
    for name, own in keys.items():
        table, references = (
            pd.DataFrame({"id": own}),
            {f"r{n}": str(rng.choice([*keys])) for n in range(rng.integers(1, 3))},
        )
        for column, parent in references.items():
            table[column] = pd.Series(rng.choice(keys[parent], len(own)), dtype=object).where(
                rng.random(len(own)) < 0.9
            )
        entry = f"key: id, references: {references}"
        if name == "t0" or rng.random() < 0.7:
            times[name] = dict(zip(own, NEW_YEAR + rng.integers(20, size=len(own)) * unit, strict=True))
            table["at"], entry = pd.to_datetime([*times[name].values()], unit="s"), entry + ", time: at"
        table.to_csv(tmp_path / f"{name}.csv", index=False)
        entries.append(f"  {name}: {{file: {name}.csv, {entry}}}\n")
    (tmp_path / "s.yaml").write_text("tables:\n" + "".join(entries))
    hivemem.import_dataset(tmp_path / "s.yaml", tmp_path / "out")
    data, window, seen = hivemem.Dataset.open(tmp_path / "out"), [None, 8 * unit][seed % 2], 0
    seeds = {
        "seeds": rng.integers(len(keys["t0"]), size=200),
        "seed_times": NEW_YEAR + rng.integers(24, size=200) * unit,
    }
    strategy = str(rng.choice(["uniform", "last"]))
    for batch in hivemem.NeighborLoader(
        data, [3, -1, 2], seed_type="t0", time="time", time_window=window, temporal_strategy=strategy, **seeds
    ):
        for name, nodes in ((name, batch.nodes[name]) for name in times):
            found = slice(nodes.num_sampled_nodes[0], None)
            own = np.array([times[name][key] for key in data.original_ids(name)[nodes.n_id[found]]])
            ages, seen = batch.seed_time[nodes.batch[found]] - own, seen + len(own)
            assert (ages >= 0).all() and (window is None or (ages <= window).all())
    assert seen > 0 or all(of[0] not in times for of in data.edge_types if of[2] == "t0")


def test_a_row_of_totals_is_no_node_and_a_row_with_an_edge_is_one(shop):
    shop.write(customers_csv=f"{CUSTOMERS}Total,96,\n")
    assert 'customers.csv line 5, column 1: the last row is named "Total"' in shop.refusal("shop.yaml")
    shop.write(orders_csv=f"{ORDERS}5,Total,2024-01-05,1\n")
    assert named_edges(shop.read("shop.yaml"), PLACED_BY)[-1] == (5, "Total")

    keyless = "customers: {file: customers.csv, key: id}\n  losses: {file: l.csv, references: {customer: customers}}"
    shop.write(shop_yaml=f"tables:\n  {keyless}\n", customers_csv=CUSTOMERS)
    losses = "kind,customer,cost\npartial,A-1,2\npartial,B-2,3\n"
    assert "row of totals" in shop.write(l_csv=f"{losses}Total,,5\n").refusal("shop.yaml")
    assert shop.write(l_csv=f"{losses}Total,A-1,5\n").read("shop.yaml").node_types["losses"] == 3
