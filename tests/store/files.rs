//! The hidden files that writers use, and who may read the files that they leave.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;
use std::time::{Duration, SystemTime};

use hivemem::{Dataset, Domain, Export, Tensor};
use nix::sys::signal::Signal;

use crate::common::{self, after_shell, eventually, file_names, hivemem, kill, npy_raw, run, start};
use crate::{contents, file_of_x, firsts, saved, small_dataset};

fn hidden(folder: &Path) -> Vec<String> {
    file_names(folder).into_iter().filter(|name| name.starts_with('.')).collect()
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().mode() & 0o777
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

/// A folder with an import that is under way, and takes long, to its `new/out`.
fn importing() -> (tempfile::TempDir, common::Running) {
    let header = npy_raw("<f4", false, &[2, 1 << 29], &[]);
    let top = common::folder_with(&[("e.csv", "0,1\n".into()), ("x.npy", header.clone())]);
    let [edges, array, out] = ["e.csv", "x.npy", "new/out"].map(|name| top.path().join(name));
    File::options().write(true).open(&array).unwrap().set_len(header.len() as u64 + (8 << 29)).unwrap();
    let running = start(hivemem("import {} {} --out {}", &[&edges, &array, &out]));
    eventually("the staged folder", || (hidden(top.path()).len() == 2).then_some(()));
    (top, running)
}

#[test]
fn a_writer_clears_away_what_a_killed_one_left_and_nothing_of_one_that_lives() {
    let (top, running) = importing();
    kill(running.pid(), Signal::SIGSTOP);
    let (staged, tensor) = (hidden(top.path()), Tensor::frozen(&[1], &[1u8]).unwrap());
    small_dataset(1.0).save(top.path().join("other")).unwrap();
    assert_eq!(hidden(top.path()), staged);

    kill(running.pid(), Signal::SIGKILL);
    running.wait();
    Export::new("t", &tensor).run(top.path().join("t.npy")).unwrap();
    assert_eq!(file_names(top.path()), ["e.csv", "other", "t.npy", "x.npy"]);
}

#[test]
fn what_was_staged_beside_a_new_folder_goes_even_if_that_has_been_made_since() {
    let (top, running) = importing();
    kill(running.pid(), Signal::SIGKILL);
    running.wait();
    fs::create_dir(top.path().join("new")).unwrap();
    small_dataset(1.0).save(top.path().join("new")).unwrap();
    assert!(hidden(top.path()).is_empty());
}

#[test]
fn a_first_save_that_is_killed_as_its_files_move_in_does_not_block_the_next() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let edges: String = (0..300).map(|relation| format!("{},r{relation},{}\n", rng.u8(..), rng.u8(..))).collect();
    let source = common::folder_with(&[("e.csv", format!("head,relation,tail\n{edges}").into())]);
    let has_arrays = || file_names(folder.path()).iter().any(|name| name.ends_with(".safetensors"));
    eventually("a kill before the manifest", || {
        fs::remove_dir_all(&folder).and_then(|()| fs::create_dir(&folder)).unwrap();
        let running = start(hivemem("import {} --out {}", &[&source.path().join("e.csv"), folder.path()]));
        eventually("the first file", || has_arrays().then_some(()));
        kill(running.pid(), Signal::SIGKILL);
        running.wait();
        (!folder.path().join("manifest.json").exists()).then_some(())
    });
    small_dataset(1.0).save(&folder).unwrap();
    assert_eq!((file_names(folder.path()).len(), &*firsts(&folder)), (6, "w=1 x=1"));
}

#[test]
fn a_link_in_the_place_of_a_staged_folder_is_not_followed() {
    let ((top, running), precious) = (importing(), saved());
    kill(running.pid(), Signal::SIGKILL);
    running.wait();
    let (staged, before) = (top.path().join(&hidden(top.path())[1]), contents(precious.path()));
    fs::remove_dir_all(&staged).and_then(|()| symlink(&precious, &staged)).unwrap();
    small_dataset(2.0).save(top.path().join("new/out")).unwrap();
    assert!(contents(precious.path()) == before && hidden(top.path()).is_empty());

    let (link, tensor) = (top.path().join("t.npy"), Tensor::frozen(&[1], &[1u8]).unwrap());
    symlink(file_of_x(precious.path()), &link).unwrap();
    Export::new("t", &tensor).force(true).run(&link).unwrap();
    assert!(contents(precious.path()) == before && !link.is_symlink());
}

#[test]
fn what_another_machine_is_writing_stays_until_it_is_old_although_no_lock_shows() {
    let folder = saved();
    let theirs = [".hivemem-partial-0000abcd-00000000000000ff", "x.hm-00000000000000ff-0.safetensors"];
    let [claim, _] = theirs.map(|name| File::create(folder.path().join(name)).unwrap());
    let (data, count) = (Dataset::open(&folder).unwrap(), || theirs.map(|name| folder.path().join(name).exists()));
    data.save(&folder).unwrap();
    assert_eq!(count(), [true; 2]);
    claim.set_modified(SystemTime::now() - Duration::from_secs(4000)).unwrap();
    data.save(&folder).unwrap();
    assert_eq!((count(), &*firsts(&folder)), ([false; 2], "w=1 x=1"));
}

#[test]
fn a_call_that_fails_makes_no_folder_and_replaces_no_file() {
    let (top, dataset) = (common::folder_with(&[("bad.csv", "0,1\n1\n0,1\n".into())]), saved());
    let [bad, deep, batches] = ["bad.csv", "a/b/c", "batches"].map(|name| top.path().join(name));
    run(hivemem("import {} --out {}", &[&bad, &deep])).refused(&["line 2"]);
    run(hivemem("sample {} --ranks 300 --out {}", &[dataset.path(), &deep])).refused(&["300"]);
    assert_eq!(file_names(top.path()), ["bad.csv"]);

    run(hivemem("sample {} --out {}", &[dataset.path(), &batches])).text();
    let before = [&batches, dataset.path()].map(contents);
    run(hivemem("sample {} --ranks 300 --force --out {}", &[dataset.path(), &batches])).refused(&["300"]);
    let owners = top.path().join("missing/owners.npy");
    run(hivemem("partition {} --parts 2 --owners {}", &[dataset.path(), &owners])).refused(&["owners.npy"]);
    assert!([&batches, dataset.path()].map(contents) == before);
}

#[test]
fn new_files_are_no_more_open_than_those_that_they_replace() {
    let (folder, top) = (saved(), tempfile::tempdir().unwrap());
    let modes = || Vec::from_iter(file_names(folder.path()).iter().map(|name| mode(&folder.path().join(name))));
    file_names(folder.path()).iter().for_each(|name| set_mode(&folder.path().join(name), 0o640));
    set_mode(&file_of_x(folder.path()), 0o600);
    let mut data = Dataset::open(&folder).unwrap();
    data.insert("z", Domain::Other, Tensor::frozen(&[1], &[1f32]).unwrap()).unwrap();
    data.save(&folder).unwrap();
    // The graph, the manifest and `w`; then `x`, and a new tensor that may have been made of it.
    assert_eq!(modes(), [0o640, 0o640, 0o640, 0o640, 0o640, 0o600, 0o600]);

    let batch = "batches/epoch0000-step000000-rank000.safetensors";
    for (line, out, file) in [
        ("export {} x --force --out {}", "x.csv", "x.csv"),
        ("partition {} --parts 2 --owners {}", "owners.npy", "owners.npy"),
        ("sample {} --force --out {}", "batches", batch),
    ] {
        let write = || run(after_shell("umask 022", &hivemem(line, &[folder.path(), &top.path().join(out)]))).text();
        write();
        assert_eq!(mode(&top.path().join(file)), 0o644);
        set_mode(&top.path().join(file), 0o600);
        write();
        assert_eq!(mode(&top.path().join(file)), 0o600);
    }
}

#[test]
fn new_files_have_the_group_and_the_access_list_of_those_that_they_replace() {
    const ACL: &str = "system.posix_acl_access";
    // The owner may write, user 54321 may read, and the file's group and all others may do nothing.
    let entries = [(1u16, 6u16, u32::MAX), (2, 4, 54321), (4, 0, u32::MAX), (16, 4, u32::MAX), (32, 0, u32::MAX)];
    let mut list = 2u32.to_le_bytes().to_vec();
    entries.iter().for_each(|(tag, may, id)| {
        list.extend([&tag.to_le_bytes()[..], &may.to_le_bytes(), &id.to_le_bytes()].concat())
    });
    let folder = saved();
    let x = || file_of_x(folder.path());
    let listed = rustix::fs::setxattr(x(), ACL, &list, rustix::fs::XattrFlags::empty());
    if listed.is_err() || std::os::unix::fs::chown(x(), Some(54322), Some(54323)).is_err() {
        return common::skip("it takes root, and a file system with access control lists");
    }
    Dataset::open(&folder).unwrap().save(&folder).unwrap();
    let (mut found, metadata) = ([0; 100], x().metadata().unwrap());
    let len = rustix::fs::getxattr(x(), ACL, &mut found).unwrap();
    assert_eq!((&found[..len], metadata.uid(), metadata.gid(), mode(&x())), (&list[..], 54322, 54323, 0o640));
}
