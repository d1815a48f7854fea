//! One repository's part of the cache that all of the Hub's clients share.

use std::path::PathBuf;
use std::{env, fs, io};

use anyhow::{Context, Result};

pub struct Cache {
    home: PathBuf,
    folder: PathBuf,
}

impl Cache {
    pub fn of(repository: &str) -> Result<Self> {
        let home = env::var_os("HF_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(env::home_dir()?.join(".cache/huggingface")))
            .context("there is no home folder to keep downloads in; set HF_HOME")?;
        let folder = home.join(format!("hub/models--{}", repository.replace('/', "--")));
        Ok(Self { home, folder })
    }

    /// The token that a login saved.
    pub fn token(&self) -> Option<String> {
        let text = fs::read_to_string(self.home.join("token")).ok()?;
        Some(text.trim().into())
    }

    pub fn file(&self, commit: &str, path: &str) -> PathBuf {
        self.folder.join("snapshots").join(commit).join(path)
    }

    /// The file on the main branch, if it has been downloaded.
    pub fn find(&self, path: &str) -> Option<PathBuf> {
        let commit = fs::read_to_string(self.folder.join("refs/main")).ok()?;
        Some(self.file(commit.trim(), path)).filter(|file| file.exists())
    }

    pub fn set_main(&self, commit: &str) -> io::Result<()> {
        fs::create_dir_all(self.folder.join("refs"))?;
        fs::write(self.folder.join("refs/main"), commit)
    }
}
