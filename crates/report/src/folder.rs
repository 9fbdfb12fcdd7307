//! An output folder whose files are replaced together.
//!
//! Every new file is first written in full to a hidden folder inside it. Only then is the old report moved aside
//! and the new one moved in, and if any move fails they are all undone. A hidden list records what each command
//! wrote. A file that the command no longer writes is removed if it is still as it was written; nothing
//! else ever is.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, BufWriter, Read, Seek, Write},
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use gpuhedge_base::error::{Error, Result};

/// A line for each file: the command, the file's name and its stamp, with tabs between.
const LIST: &str = ".gpuhedge";
const STAGING: &str = ".gpuhedge-new";
const REPLACED: &str = ".gpuhedge-old";
/// Every page says this at its foot.
const PAGE_MARK: &str = "Made by gpuhedge";
/// So many bytes hold a table's first headings, a summary's first key or a chart's width.
const OPENING: u64 = 20;

type Rename<'a> = &'a dyn Fn(&Path, &Path) -> io::Result<()>;

pub struct Folder {
    path: PathBuf,
    command: &'static str,
    /// Locked until the end, so that two runs cannot share the staging folder.
    list: File,
    staged: Mutex<Vec<String>>,
}

impl Folder {
    pub fn begin(path: &Path, command: &'static str) -> Result<Self> {
        let begin = || {
            fs::create_dir_all(path)?;
            // Not opened to append, since Windows will not truncate such a file.
            let list =
                File::options().create(true).truncate(false).read(true).write(true).open(path.join(LIST))?;
            // Some network file systems have no locks, which matters only if two runs share a folder.
            let _ = list.lock();
            // Whatever is there was left by a run that was killed.
            let _ = fs::remove_dir_all(path.join(STAGING));
            fs::create_dir(path.join(STAGING))?;
            Ok(Self { path: path.into(), command, list, staged: Mutex::default() })
        };
        begin().map_err(|cause| Error::writing(path, &cause))
    }

    /// Stages a file. Its `name` is the program's own, and never comes from a scenario.
    pub fn add(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.stream(name, |file| file.write_all(bytes))
    }

    /// Stages a file that is written piece by piece.
    pub fn stream(
        &self,
        name: &str,
        write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
    ) -> Result<()> {
        let stage = || {
            let mut file = BufWriter::new(File::create(self.path.join(STAGING).join(name))?);
            write(&mut file)?;
            file.flush()
        };
        stage().map_err(|cause| Error::writing(&self.path.join(name), &cause))?;
        self.staged.lock().unwrap_or_else(PoisonError::into_inner).push(name.into());
        Ok(())
    }

    pub fn commit(mut self) -> Result<()> {
        self.replace(&|from, to| fs::rename(from, to)).map_err(|cause| Error::writing(&self.path, &cause))
    }

    fn replace(&mut self, rename: Rename) -> io::Result<()> {
        let (staging, mut staged) = (
            self.path.join(STAGING),
            std::mem::take(self.staged.get_mut().unwrap_or_else(PoisonError::into_inner)),
        );
        staged.sort();
        if let Some(name) = staged.iter().find(|name| self.path.join(name).is_dir()) {
            return Err(io::Error::other(format!("{name} is a folder; move it away")));
        }
        let mut old = Vec::new();
        self.list.read_to_end(&mut old)?;
        let old = String::from_utf8_lossy(&old);
        if let Some(name) = staged.iter().find(|name| self.is_foreign(name, &old)) {
            return Err(io::Error::other(format!(
                "gpuhedge did not write the {name} there, and will not replace it.\n  Move it away, or choose another folder"
            )));
        }
        let line = |name: &String| {
            format!("{}\t{name}\t{}\n", self.command, stamp(&staging.join(name)).unwrap_or_default())
        };
        let mut lines: String = staged.iter().map(line).collect();
        // Listed first, so that a full disk fails here and a kill leaves no file unlisted.
        self.list.write_all(lines.as_bytes())?;
        let mut stale = Vec::new();
        for entry in old.lines() {
            let &[command, name, written] = entry.split('\t').collect::<Vec<_>>().as_slice() else {
                continue;
            };
            let is_inside = Path::new(name).file_name().is_some_and(|plain| plain == name);
            if staged.iter().any(|new| new == name) || !is_inside {
                continue;
            } else if command != self.command {
                lines += &format!("{entry}\n");
            } else if stamp(&self.path.join(name)).is_some_and(|now| now == written) {
                stale.push(name);
            }
        }
        self.swap(&staged, &stale, rename)?;
        self.list.set_len(0)?;
        self.list.rewind()?;
        self.list.write_all(lines.as_bytes())
    }

    /// Whether a staged file would replace someone else's. Git and artifact stores often lose the hidden list, so a file
    /// is also ours if it bears the mark of a page, or opens as the new one does.
    fn is_foreign(&self, name: &str, list: &str) -> bool {
        let is_listed = |entry: &str| {
            entry.split('\t').skip(1).eq([name, &stamp(&self.path.join(name)).unwrap_or_default()])
        };
        if list.lines().any(is_listed) {
            return false;
        }
        let Ok(there) = fs::read(self.path.join(name)) else { return false };
        let is_ours = if name.ends_with(".html") {
            String::from_utf8_lossy(&there).contains(PAGE_MARK)
        } else {
            let mut opening = Vec::new();
            File::open(self.path.join(STAGING).join(name))
                .and_then(|new| new.take(OPENING).read_to_end(&mut opening))
                .is_ok()
                && there.starts_with(&opening)
        };
        !(there.is_empty() || is_ours)
    }

    /// Moves the old files aside and the new ones in, or else puts everything back.
    fn swap(&self, staged: &[String], stale: &[&str], rename: Rename) -> io::Result<()> {
        let (staging, aside) = (self.path.join(STAGING), self.path.join(REPLACED));
        fs::create_dir_all(&aside)?;
        let new = || staged.iter().map(String::as_str);
        let old =
            new().chain(stale.iter().copied()).filter(|name| self.path.join(name).symlink_metadata().is_ok());
        let old: BTreeSet<_> = old.collect();
        let out = old.into_iter().map(|name| (name, self.path.join(name), aside.join(name)));
        let moves: Vec<_> =
            out.chain(new().map(|name| (name, staging.join(name), self.path.join(name)))).collect();
        for (done, (name, from, to)) in moves.iter().enumerate() {
            if let Err(cause) = rename(from, to) {
                let undone = moves[..done].iter().rev().try_for_each(|(_, from, to)| rename(to, from));
                let state = match undone.and_then(|()| fs::remove_dir_all(&aside)) {
                    Ok(()) => "The last report is as it was".into(),
                    Err(_) => format!("Files of the last report are in {}", aside.display()),
                };
                return Err(io::Error::other(format!(
                    "{name} cannot be replaced: {cause}. {state}; if a program has that file open, close it and run again"
                )));
            }
        }
        // If this fails, the next run clears it.
        let _ = fs::remove_dir_all(aside);
        Ok(())
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // If this fails, the next run clears it.
        let _ = fs::remove_dir_all(self.path.join(STAGING));
    }
}

/// Copies a report's files to another folder.
pub fn copy(from: &Path, to: &Path, command: &'static str) -> Result<()> {
    if from.canonicalize().is_ok_and(|from| to.canonicalize().is_ok_and(|to| from == to)) {
        return Ok(());
    }
    let entries = fs::read_dir(from).map_err(|cause| Error::reading(from, &cause))?;
    let folder = Folder::begin(to, command)?;
    // The list is not used, since tools that carry files between machines often leave hidden ones out.
    for entry in entries.flatten().filter(|entry| entry.path().is_file()) {
        if let Some(name) = entry.file_name().to_str().filter(|name| !name.starts_with('.')) {
            folder.stream(name, |file| io::copy(&mut File::open(entry.path())?, file).map(drop))?;
        }
    }
    folder.commit()
}

/// Tells a file that we wrote from one that has since been edited or replaced.
fn stamp(path: &Path) -> Option<String> {
    let mut hash = crc32fast::Hasher::new();
    let size = fs::metadata(path).ok()?.len();
    let mut head = Vec::new();
    // An edit that keeps both the size and the first megabyte is not a realistic one.
    File::open(path).ok()?.take(1 << 20).read_to_end(&mut head).ok()?;
    hash.update(&head);
    Some(format!("{size}-{:08x}", hash.finalize()))
}

/// Replaces one file whole, or leaves it as it was. A device or a pipe is simply written to.
pub fn write_file(path: &Path, text: impl AsRef<[u8]>) -> Result<()> {
    let text = text.as_ref();
    let write = || {
        if fs::symlink_metadata(path).is_ok_and(|known| !known.is_file()) {
            return fs::write(path, text);
        }
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        file.write_all(text)?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|cause| Error::writing(path, &cause))
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn whichever_move_fails_the_last_report_is_left_whole() {
        // Two old files move out, and two new ones move in.
        for failing in 0..4 {
            let root = tempfile::tempdir().unwrap();
            let stage = |names: [&str; 2], text: &str| {
                let folder = Folder::begin(root.path(), "run").unwrap();
                names.iter().for_each(|name| folder.add(name, text.as_bytes()).unwrap());
                folder
            };
            stage(["a.csv", "b.png"], "old").commit().unwrap();
            let moves = Cell::new(0);
            let rename = |from: &Path, to: &Path| match moves.replace(moves.get() + 1) == failing {
                true => Err(io::ErrorKind::PermissionDenied.into()),
                false => fs::rename(from, to),
            };
            let error = stage(["a.csv", "c.png"], "new").replace(&rename).unwrap_err();
            assert!(error.to_string().contains("The last report is as it was"));
            let read = || {
                ["a.csv", "b.png", "c.png"]
                    .map(|name| fs::read_to_string(root.path().join(name)).unwrap_or_default())
            };
            assert_eq!(read(), ["old", "old", ""]);
            stage(["a.csv", "c.png"], "new").commit().unwrap();
            assert_eq!(read(), ["new", "", "new"]);
        }
    }
}
