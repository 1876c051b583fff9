//! What the test binaries share: array files, real graphs, and commands with a timeout.
#![allow(dead_code)]

#[cfg(feature = "formats")]
pub mod imports;
pub mod ranks;
pub mod releases;
pub mod shop;

use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

pub const TIMEOUT: Duration = Duration::from_secs(120);

/// The bytes of a .npy file, with the elements as they are given.
pub fn npy_raw(descr: &str, fortran: bool, shape: &[usize], data: &[u8]) -> Vec<u8> {
    let (shape, order): (String, _) = (shape.iter().map(|len| format!("{len}, ")).collect(), ["False", "True"]);
    npy_with_header(
        &format!("{{'descr': '{descr}', 'fortran_order': {}, 'shape': ({shape}), }}", order[fortran as usize]),
        data,
    )
}

pub fn npy_with_header(header: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{header:width$}\n", width = (header.len() + 11).next_multiple_of(64) - 11);
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

pub fn npy<T: npyz::AutoSerialize + bytemuck::NoUninit>(shape: &[usize], values: &[T]) -> Vec<u8> {
    npy_raw(T::default_dtype().descr().trim_matches('\''), false, shape, bytemuck::cast_slice(values))
}

pub fn npz(members: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in members {
        archive.start_file(format!("{name}.npy"), zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// A temporary folder with these files in it.
pub fn folder_with(files: &[(&str, Vec<u8>)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    folder
}

/// A manifest as format 1 had it, with no checksum, so that a test can edit it.
pub fn as_format_1(mut manifest: Value) -> Value {
    manifest["version"] = 1.into();
    manifest.as_object_mut().unwrap().retain(|key, _| !["id", "made_by", "crc32"].contains(&key.as_str()));
    for tensor in manifest["tensors"].as_array_mut().unwrap() {
        tensor.as_object_mut().unwrap().retain(|key, _| key != "block_sums" && key != "saved_by");
    }
    manifest
}

pub fn file_names(folder: &Path) -> Vec<String> {
    let mut names: Vec<String> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// The folder of a real graph. Where it is absent the test is skipped.
pub fn real_data(name: &str) -> Option<PathBuf> {
    let root =
        std::env::var_os("HIVEMEM_TEST_DATA").unwrap_or(concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/data").into());
    let path = Path::new(&root).join(name);
    if path.exists() {
        return Some(path);
    }
    skip(&format!("{} is absent", path.display()));
    None
}

/// Says that the current test cannot run here. Under `HIVEMEM_FAIL_ON_SKIP`, which `.ci/run` sets, it fails the test.
pub fn skip(reason: &str) {
    assert!(std::env::var_os("HIVEMEM_FAIL_ON_SKIP").is_none(), "the test must run and cannot, since {reason}");
    let thread = std::thread::current();
    // The harness hides what `eprintln!` prints in a test that passes.
    let _ = writeln!(std::io::stderr(), "{} is skipped, since {reason}", thread.name().unwrap_or("a test"));
}

#[track_caller]
pub fn assert_says(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "expected {parts:?} in: {text}");
}

/// Waits until `ready` gives a value.
#[track_caller]
pub fn eventually<T>(what: &str, mut ready: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = ready() {
            return value;
        }
        assert!(start.elapsed() < TIMEOUT, "timed out waiting for {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

pub fn is_running(pid: u32) -> bool {
    procfs::process::Process::new(pid as i32).and_then(|process| process.stat()).is_ok_and(|stat| stat.state != 'Z')
}

pub fn kill(pid: u32, signal: nix::sys::signal::Signal) {
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid as i32), signal).unwrap();
}

/// The `hivemem` command, with the words of `line` as arguments and each `{}` replaced by a path.
pub fn hivemem(line: &str, paths: &[&Path]) -> Command {
    command(Path::new(env!("CARGO_BIN_EXE_hivemem")), line, paths)
}

/// Like [`hivemem`], for an example. `cargo test` builds those unless it is given a target.
pub fn example(name: &str, line: &str, paths: &[&Path]) -> Command {
    let program = Path::new(env!("CARGO_BIN_EXE_hivemem")).with_file_name("examples").join(name);
    assert!(program.exists(), "run `cargo build --examples` first");
    command(&program, line, paths)
}

fn command(program: &Path, line: &str, paths: &[&Path]) -> Command {
    let (mut command, mut paths) = (Command::new(program), paths.iter());
    command
        .args(line.split_whitespace().map(|word| if word == "{}" { paths.next().unwrap() } else { Path::new(word) }));
    command
}

/// The same command after a line of shell, such as a `ulimit`.
pub fn after_shell(line: &str, command: &Command) -> Command {
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(format!("{line}; exec \"$0\" \"$@\"")).arg(command.get_program()).args(command.get_args());
    shell
}

/// A process that is killed if the test ends first.
pub struct Running {
    child: Child,
    output: [File; 2],
}

pub struct Ended {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

pub fn start(mut command: Command) -> Running {
    let output = [(); 2].map(|()| tempfile::tempfile().unwrap());
    command.stdin(Stdio::null()).stdout(output[0].try_clone().unwrap()).stderr(output[1].try_clone().unwrap());
    Running { child: command.spawn().unwrap(), output }
}

pub fn run(command: Command) -> Ended {
    start(command).wait()
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Its children in the order of their start, once there are `count`.
    pub fn children(&self, count: usize) -> Vec<u32> {
        let started = |pid: u32| pid.wrapping_sub(self.pid());
        eventually("child processes", || {
            let all = procfs::process::all_processes().unwrap().filter_map(|process| process.ok()?.stat().ok());
            let mut children: Vec<u32> = all.filter(|s| s.ppid == self.pid() as i32).map(|s| s.pid as u32).collect();
            children.sort_by_key(|&pid| started(pid));
            (children.len() == count).then_some(children)
        })
    }

    /// Waits until it has written to its standard output.
    pub fn await_output(&self) {
        eventually("some output", || (self.output[0].metadata().unwrap().len() > 0).then_some(()));
    }

    pub fn wait(mut self) -> Ended {
        let status = eventually("a process to end", || self.child.try_wait().unwrap());
        let [stdout, stderr] = self.output.each_mut().map(|file| {
            let mut text = String::new();
            file.rewind().and_then(|()| file.read_to_string(&mut text)).unwrap();
            text
        });
        Ended { status, stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Ended {
    /// Its standard output, given that it succeeded.
    #[track_caller]
    pub fn text(self) -> String {
        assert!(self.status.success(), "{}: {}", self.status, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.text()).unwrap()
    }

    /// Checks that it ended with an error that has all of `parts`, and with no panic or signal.
    #[track_caller]
    pub fn refused(self, parts: &[&str]) {
        assert!(
            matches!(self.status.code(), Some(1 | 2)) && self.stdout.is_empty(),
            "{}: {}",
            self.status,
            self.stderr
        );
        assert_says(self.stderr, parts);
    }
}
