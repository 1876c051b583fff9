//! Hosting a dataset for other processes.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use hivemem::serve::Caller;
use hivemem::{Client, Communities, Dataset, Domain, Error, Graph, Group, Host, NeighborLoader, Tensor};
use nix::sys::signal::Signal;

use crate::common::ranks::{can_change_user, fresh_name, part, this_test_as};
use crate::common::releases::assert_refused_across_releases;
use crate::common::{assert_says, eventually, file_names, hivemem, kill, run, start};

/// A dataset in which everything is `mark`.
fn marked(mark: i64) -> Dataset {
    let nodes = mark as usize;
    let mut data = Dataset::new(Graph::from_edges(nodes, &vec![0; nodes], &vec![0; nodes]).unwrap());
    data.insert("frozen", Domain::Node, Tensor::frozen(&[nodes], &vec![mark; nodes]).unwrap()).unwrap();
    data.insert(("some", "mutable"), Domain::Other, Tensor::mutable(&[1], &[mark]).unwrap()).unwrap();
    data
}

fn mark_of(data: &Dataset) -> i64 {
    let first = |tensor: &Tensor| tensor.as_slice::<i64>().unwrap()[0];
    let marks = [first(data.tensor("frozen").unwrap()), first(data.tensor(("some", "mutable")).unwrap())];
    assert_eq!(marks, [data.graph().in_edges(None, 0).unwrap().len() as i64; 2]);
    marks[0]
}

#[test]
fn a_client_samples_the_same_batches_and_cannot_write() {
    let mut data = Communities::new().nodes(2000).generate().unwrap();
    for i in 0..300 {
        data.insert(
            format!("a tensor in a segment of its own, number {i}"),
            Domain::Other,
            Tensor::frozen(&[1], &[i]).unwrap(),
        )
        .unwrap();
    }
    let host = Host::start(&data).unwrap();
    let attached = Dataset::attach(host.name()).unwrap();
    drop(host);
    let [ours, theirs] = [&data, &attached].map(|data| {
        let batch = NeighborLoader::builder(data).fanout([5, 5]).build().unwrap().epoch(0).next().unwrap().unwrap();
        (batch.n_id().to_vec(), batch.rows::<f32>("x").unwrap().to_vec(), Vec::from_iter(data.store().tensors()))
    });
    assert!(ours == theirs);
    assert!(matches!(attached.store().push("y", &[0], &[0i64]), Err(Error::Frozen { .. })));
}

#[test]
fn a_reload_has_no_gap_and_no_mixture_and_clients_outlive_the_host() {
    let (folder, name) = (tempfile::tempdir().unwrap(), fresh_name());
    marked(1).save(&folder).unwrap();
    let host = start(hivemem(&format!("host {{}} --name {name} --json"), &[folder.path()]));
    host.await_output();
    let mut client = Client::attach(&name).unwrap();
    let (first, done) = (client.dataset().clone(), AtomicBool::new(false));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let start = std::time::Instant::now();
            while !done.load(Relaxed) && start.elapsed() < crate::common::TIMEOUT {
                let client = Client::attach(&name).unwrap();
                assert_eq!(mark_of(client.dataset()), client.generation() as i64);
            }
        });
        for mark in 2..10 {
            marked(mark).force_save(&folder).unwrap();
            assert_eq!(run(hivemem(&format!("reload {name} --json"), &[])).json()["generation"], mark);
        }
        done.store(true, Relaxed);
    });
    assert_eq!((mark_of(client.dataset()), client.refresh(), client.refresh()), (1, Ok(true), Ok(false)));

    std::fs::write(folder.path().join("manifest.json"), "{").unwrap();
    run(hivemem(&format!("reload {name}"), &[])).refused(&["manifest.json", "damaged"]);
    let listed = run(hivemem("ls --json", &[])).json();
    let listed = listed["hosts"].as_array().unwrap().iter().find(|host| host["name"] == *name).unwrap();
    assert!(listed["generation"] == 9 && listed["pid"] == host.pid() && listed["tensors"][1]["name"] == "mutable");

    kill(host.pid(), Signal::SIGKILL);
    assert_says(host.wait().stdout, &[r#""nodes":1"#]);
    assert_says(client.refresh().unwrap_err(), &["there is no host"]);
    assert_eq!((mark_of(&first), mark_of(client.dataset())), (1, 9));
}

#[test]
fn a_client_that_dies_or_stalls_harms_no_other() {
    if let Some(name) = part() {
        loop {
            assert_eq!(mark_of(&Dataset::attach(&name).unwrap()), 3);
            std::fs::write(format!("{name}-{}", std::process::id()), "").unwrap();
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("socket").into_os_string().into_string().unwrap();
    let _host = Host::builder().name(&path).start(&marked(3)).unwrap();
    let clients =
        [Signal::SIGKILL, Signal::SIGSTOP].repeat(3).into_iter().map(|signal| (start(this_test_as(&path)), signal));
    let clients = Vec::from_iter(clients);
    eventually("the clients", || (file_names(folder.path()).len() == 7).then_some(()));
    clients.iter().for_each(|(client, signal)| kill(client.pid(), *signal));
    assert_eq!(mark_of(&Dataset::attach(&path).unwrap()), 3);
}

#[test]
fn a_host_and_a_client_of_different_releases_refuse_each_other() {
    let folder = tempfile::tempdir().unwrap();
    let host = Host::builder().name(&format!("{}/host", folder.path().display())).start(&marked(2)).unwrap();
    assert_refused_across_releases(host.name(), |path| Dataset::attach(path).unwrap_err());
    assert_eq!(mark_of(&Dataset::attach(host.name()).unwrap()), 2);
}

#[test]
fn other_users_get_in_only_when_named_and_never_reload() {
    if let Some(name) = part() {
        return println!(
            "{:?} {}",
            Dataset::attach(&name).map(|data| mark_of(&data)),
            Host::reload(&name).unwrap_err()
        );
    }
    if !can_change_user() {
        return;
    }
    let cases = [
        (Host::builder().allow_user("1").allow_group("1"), "does not let in user 65534"),
        (Host::builder().allow_user("65534"), "Ok(2) only its own user can reload"),
        (Host::builder().allow_group("4321"), "Ok(2) only its own user can reload"),
    ];
    for (builder, outcome) in cases {
        let host = builder.start(&marked(2)).unwrap();
        let mut command = this_test_as(&format!("{}@0", host.name()));
        command.uid(65534).gid(4321);
        assert_says(run(command).text(), &[outcome]);
    }
}

#[test]
fn a_path_that_another_user_holds_is_trusted_only_when_that_user_is_named() {
    if let Some(path) = part() {
        let host = Host::builder().name(&path).allow_user("root").start(&marked(2)).unwrap();
        println!("hosting");
        return eventually("the test to end", || (!Path::new(host.name()).exists()).then_some(()));
    }
    if !can_change_user() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(&folder, Permissions::from_mode(0o1777)).unwrap();
    let path = format!("{}/socket", folder.path().display());
    let mut command = this_test_as(&path);
    command.uid(65534).gid(65534);
    let host = start(command);
    let named = format!("{path}@65534");
    assert_eq!(mark_of(&eventually("the host", || Dataset::attach(&named).ok())), 2);
    assert_says(run(hivemem(&format!("ls {named}"), &[])).text(), &["a host of generation 1"]);

    let refusal = ["is held by user 65534, and not by user 0", &named];
    assert_says(Dataset::attach(&path).unwrap_err(), &refusal);
    assert_says(Caller::connect(&path).unwrap_err(), &refusal);
    assert_says(Group::builder(2).rank(1).join(&path).unwrap_err(), &refusal);
    run(hivemem(&format!("ls {path}"), &[])).refused(&refusal);
    run(hivemem(&format!("reload {path}"), &[])).refused(&refusal);
    assert_says(Dataset::attach(&format!("{path}@1")).unwrap_err(), &["not by user 1"]);
    assert_says(Host::builder().name(&named).start(&marked(1)).unwrap_err(), &["names another user"]);
    fs::remove_file(&path).unwrap();
    assert_says(host.wait().text(), &["hosting"]);
}

#[test]
fn the_command_names_what_is_wrong_and_cleans_up_after_a_signal() {
    let (folder, sockets, name) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap(), fresh_name());
    let (dataset, socket) = (folder.path(), &*sockets.path().join("socket"));
    run(hivemem("host {} --name {}", &[dataset, socket])).refused(&["not a dataset"]);
    marked(1).save(dataset).unwrap();
    run(hivemem(&format!("host {{}} --name {name} --allow-user no-such-user"), &[dataset]))
        .refused(&["no user \"no-such-user\""]);
    run(hivemem("host {} --name {}", &[dataset, &dataset.join("manifest.json")]))
        .refused(&["a file", "already exists"]);
    run(hivemem(&format!("reload {name}"), &[])).refused(&["there is no host"]);

    let host = start(hivemem("host {} --name {}", &[dataset, socket]));
    host.await_output();
    run(hivemem("host {} --name {}", &[dataset, socket])).refused(&["already exists"]);
    assert_says(run(hivemem("ls {}", &[socket])).text(), &["a host of generation 1", "some/mutable"]);
    kill(host.pid(), Signal::SIGTERM);
    assert_says(host.wait().text(), &["hosting", "1 nodes"]);
    assert_eq!(file_names(sockets.path()), [""; 0]);
}
