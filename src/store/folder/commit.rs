//! Replacing a folder's manifest with no lock, so that it is safe among machines on any NFS mount.
//!
//! A save first makes an empty *draft* of its manifest, and removes all other drafts. Only then does it read the
//! manifest, fill its draft, and rename that into place. Of two saves that overlap, at least one finds the other's
//! draft, and so that one's rename either came before the reading or fails. A save whose draft has gone starts again.
//!
//! Files that the manifest does not list are removed afterwards, unless their save has a [`Claim`] in the folder.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::thread;
use std::time::Duration;

use super::file_name::{self, FileName};
use super::manifest::{self, Manifest};
use crate::error::{Context, Error, Result};
use crate::files::{Access, Claim, Folder, StagedFolder};
use crate::os::memory::budget;
use crate::random::{self, Rng};

/// Shows that the files in a folder with no manifest are those of a first save, and of no dataset that has lost it.
pub(super) const FIRST_SAVE_MARK: &str = ".hivemem-partial-first";
const TRIES: usize = 100;
const LONGEST_PAUSE_MS: usize = 2048;

/// Moves the `files` of a save into the folder of `claim`, and replaces the manifest there by what `next` makes of it.
pub(super) fn commit(
    staged: &StagedFolder,
    files: &[String],
    claim: &Claim,
    next: impl Fn() -> Result<Manifest>,
) -> Result<Manifest> {
    let folder = &claim.folder;
    let (is_first, mut has_tried_renaming) = (mark_if_empty(folder)?, false);
    let moved = files.iter().try_for_each(|name| staged.folder.rename(name, folder, name));
    let moved = moved.cannot_at("write to", folder.path());
    let committed = moved.and_then(|()| replace_manifest(claim, staged.number, next, &mut has_tried_renaming));
    if committed.is_err() && !(has_tried_renaming && may_list(folder, files)) {
        files.iter().for_each(|name| _ = folder.remove_file(name));
        if is_first {
            let _ = folder.remove_file(FIRST_SAVE_MARK);
        }
    }
    committed
}

fn replace_manifest(
    claim: &Claim,
    generation: u64,
    next: impl Fn() -> Result<Manifest>,
    has_tried_renaming: &mut bool,
) -> Result<Manifest> {
    let (folder, mut rng) = (&claim.folder, Rng::new(random::fresh()));
    let path = folder.path().join(manifest::FILE_NAME);
    // The new files' names must be on disk before a manifest that lists them is.
    folder.sync().cannot_at("write", folder.path())?;
    for attempt in 0..TRIES {
        let draft = file_name::of_draft(generation, attempt);
        let file = folder.create_file(&draft, Access::of(&path).as_ref()).cannot_at("write", &path)?;
        // Whoever clears the claim away removes the drafts before it removes any file, so this holds until the rename.
        if !claim.stands() {
            let _ = folder.remove_file(&draft);
            return Err(Error::bad_file(folder.path(), "another save took this one for dead, and cleared it away"));
        }
        let replace = || {
            remove_drafts(folder, Some(&draft)).cannot_at("write", folder.path())?;
            let manifest = next()?;
            write(file, &manifest, &path)?;
            *has_tried_renaming = true;
            folder.rename(&draft, folder, manifest::FILE_NAME).cannot_at("write", &path)?;
            Ok(manifest)
        };
        match replace() {
            Ok(manifest) => return folder.sync().map(|()| manifest).cannot_at("write", folder.path()),
            Err(_) if folder.lacks_file(&draft) => {}
            Err(error) => {
                let _ = folder.remove_file(&draft);
                return Err(error);
            }
        }
        let longest = LONGEST_PAUSE_MS.min(8 << attempt.min(16));
        thread::sleep(Duration::from_millis(rng.below(longest) as u64));
    }
    Err(Error::bad_file(folder.path(), format!("other saves overtook this one {TRIES} times")))
}

/// Leaves the mark of a first save in a folder that has no manifest and no arrays, and says so.
fn mark_if_empty(folder: &Folder) -> Result<bool> {
    let names = folder.names().cannot_at("list", folder.path())?;
    if names.iter().any(|name| name == manifest::FILE_NAME || FileName::parse(name).is_some()) {
        return Ok(false);
    }
    match folder.create_file(FIRST_SAVE_MARK, None) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        made => made.map(|_| true).cannot_at("write to", folder.path()),
    }
}

/// Writes a manifest to a new file, and syncs that. Errors name `path`.
pub(super) fn write(mut file: File, manifest: &Manifest, path: &Path) -> Result<()> {
    let json = manifest.to_json()?;
    budget::require_file(json.len()).cannot_at("write", path)?;
    file.write_all(&json).and_then(|()| file.sync_all()).cannot_at("write", path)
}

fn remove_drafts(folder: &Folder, own: Option<&str>) -> io::Result<()> {
    let names = folder.names()?;
    let drafts = names.iter().filter_map(|name| FileName::parse(name)).filter(|file| file.is_draft);
    drafts.filter(|draft| Some(draft.whole) != own).try_for_each(|draft| folder.remove_file(draft.whole))
}

/// Removes the files that neither the manifest nor a save under way needs. One that stays only takes up space.
pub(super) fn remove_unlisted(folder: &Folder) -> Option<()> {
    // The order matters. A save's claim is there before its files are, and goes only after its commit.
    let names = folder.names().ok()?;
    let claims = HashSet::<_>::from_iter(folder.names().ok()?.iter().filter_map(|name| Claim::number_in(name)));
    remove_drafts(folder, None).ok()?;
    let manifest = Manifest::read_in(folder).ok()?.filter(Manifest::has_checksum)?;
    let listed = HashSet::<_>::from_iter(manifest.file_names());
    for file in names.iter().filter_map(|name| FileName::parse(name)) {
        if !listed.contains(file.whole) && !claims.contains(&file.generation) {
            let _ = folder.remove_file(file.whole);
        }
    }
    folder.remove_file(FIRST_SAVE_MARK).ok()
}

/// Whether the manifest lists any of these files, or cannot be read just now. A rename that seemed to fail may not
/// have.
fn may_list(folder: &Folder, files: &[String]) -> bool {
    match Manifest::read_in(folder) {
        Ok(manifest) => {
            let own = HashSet::<_>::from_iter(files.iter().map(String::as_str));
            manifest.is_some_and(|manifest| manifest.file_names().any(|name| own.contains(name)))
        }
        Err(error) => !matches!(error, Error::BadFile { .. }),
    }
}
