//! Policies and partition books.

use hivemem::{Domain, Graph, PartitionBook, Policy};

use crate::common::assert_says;

fn graph() -> Graph {
    let builder = Graph::builder().nodes("A", 3).nodes("B", 5).nodes("none", 0);
    let builder = builder.edges(("A", "likes", "B"), &[0, 1], &[4, 0]).edges(("B", "likes", "A"), &[], &[]);
    builder.edges(("A", "cites", "A"), &[2], &[1]).build().unwrap()
}

fn book(a: Policy) -> PartitionBook {
    let sizes = |sizes: [usize; 2]| Policy::from_sizes(&sizes).unwrap();
    let (nodes, edges) = (vec![a, sizes([3, 2]), sizes([0, 0])], vec![sizes([0, 2]), sizes([0, 0]), sizes([1, 0])]);
    PartitionBook::new(graph().schema(), nodes, edges).unwrap()
}

#[test]
fn ranges_and_owner_arrays_agree_with_a_plain_count() {
    let mut rng = fastrand::Rng::with_seed(1);
    for round in 0..200 {
        let parts = rng.usize(1..6);
        let mut owners = Vec::from_iter((0..rng.usize(0..30)).map(|_| rng.i32(0..parts as i32)));
        let members =
            |owners: &[i32], part| Vec::from_iter((0..).zip(owners).filter(|o| *o.1 == part as i32).map(|o| o.0));
        let policy = if round % 2 == 0 {
            owners.sort_unstable();
            Policy::from_sizes(&Vec::from_iter((0..parts).map(|part| members(&owners, part).len()))).unwrap()
        } else {
            Policy::from_owners(&owners, parts).unwrap()
        };
        assert_eq!(policy, Policy::from_owners(&owners, parts).unwrap());
        for part in 0..parts {
            let ids: Vec<i64> = members(&owners, part);
            assert_eq!((policy.ids(part).unwrap(), policy.part_size(part).unwrap()), (ids.clone(), ids.len()));
            for (local, id) in (0..).zip(ids) {
                assert_eq!(
                    (policy.owner(id), policy.local_id(id), policy.global_id(part, local)),
                    (Ok(part), Ok(local), Ok(id))
                );
            }
        }
    }
    assert_eq!(Policy::even(7, 3), Policy::from_sizes(&[3, 2, 2]));
    assert_ne!(Policy::even(2, 2), Policy::from_owners(&[1, 0], 2));
}

#[test]
fn homogeneous_ids_are_dgls() {
    let ranges = book(Policy::from_sizes(&[2, 1]).unwrap());
    assert_eq!(ranges.to_typed(Domain::Node, &[0, 2, 5, 6]).unwrap(), [(0, 0), (1, 0), (0, 2), (1, 3)]);
    assert_eq!(ranges.to_homogeneous(Domain::Node, "B", &[4, 3, 2]).unwrap(), [7, 6, 4]);
    assert_eq!(ranges.to_homogeneous(Domain::Edge, "A:likes:B", &[0, 1]).unwrap(), [1, 2]);
    assert_eq!(ranges.to_typed(Domain::Edge, &[0, 2]).unwrap(), [(2, 0), (0, 1)]);

    let array = book(Policy::from_owners(&[1, 0, 0], 2).unwrap());
    assert_eq!(array.to_homogeneous(Domain::Node, "A", &[0, 1, 2]).unwrap(), [5, 0, 1]);
    assert_eq!(array.to_typed(Domain::Node, &[5, 0, 1]).unwrap(), [(0, 0), (0, 1), (0, 2)]);
}

#[test]
fn policies_go_by_dgls_strings() {
    let book = book(Policy::even(3, 2).unwrap());
    let found = |name| book.policy(name).map(|policy| (policy.name().unwrap(), policy.len()));
    assert_eq!(found("node~B"), Ok(("node~B", 5)));
    assert_eq!([found("edge~cites"), found("edge~A:cites:A")], [Ok(("edge~A:cites:A", 1)), Ok(("edge~A:cites:A", 1))]);
    assert_eq!(
        [found("node"), found("node~_N"), found("edge")],
        [Ok(("node~_N", 8)), Ok(("node~_N", 8)), Ok(("edge~_N:_E:_N", 3))]
    );
    assert_says(found("edge~likes").unwrap_err(), &["A:likes:B and B:likes:A"]);
    assert_says(found("node~C").unwrap_err(), &["no node type \"C\""]);
    assert_says(found("nodes").unwrap_err(), &["starts with node~ or edge~"]);
    assert_eq!(book.policies().count(), 6);
}

#[test]
fn what_is_out_of_range_is_named() {
    let policy = Policy::even(6, 2).unwrap();
    assert_says(policy.owner(6).unwrap_err(), &["ID 6", "has 6 IDs"]);
    assert_says(policy.local_id(-1).unwrap_err(), &["ID -1"]);
    assert_says(policy.global_id(1, 3).unwrap_err(), &["part 1 has 3 IDs"]);
    assert_says(policy.ids(2).unwrap_err(), &["no part 2"]);
    assert_says(Policy::even(6, 0).unwrap_err(), &["from 1 to 32767 parts"]);
    assert_says(Policy::from_sizes(&[usize::MAX, 2]).unwrap_err(), &["fewer than 2^63"]);
    for owner in [-1, 2, 65_536] {
        assert_says(Policy::from_owners(&[0, owner], 2).unwrap_err(), &[&format!("ID 1 has the owner {owner}")]);
    }
    let wrong = PartitionBook::new(graph().schema(), vec![policy.clone(), policy.clone(), policy], vec![]);
    assert_says(wrong.unwrap_err(), &["node type \"A\"", "3 IDs in 2 parts", "6 in 2"]);
}
