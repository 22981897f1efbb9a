//! Policy packs that a service publishes as tarballs. Each version is installed once, under the Pulumi home.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};

use plumb_base::http;
use plumb_core::Diagnostic;
use plumb_engine::Events;
use serde_json::Value as Json;
use sha2::{Digest, Sha256};

use super::install::{blocking, lock_file, unpack};
use crate::runtime::Site;
use crate::{Host, Project, codes};

const MANIFEST: &str = "PulumiPolicy.yaml";

impl Host {
    /// Gives the pack's folder and the file of its config, for [`Self::policy_pack`].
    ///
    /// `identity` tells it from every other pack and version. `url` is signed: it gets no credentials, and is never shown.
    pub async fn install_policy_pack(
        &self,
        identity: &str,
        url: &str,
        config: &Json,
        events: &Events,
    ) -> Result<(PathBuf, PathBuf), Diagnostic> {
        let home = self.site().environment.pulumi_home().ok_or_else(|| failed("you have no home folder"))?;
        let (place, config) = (home.join("plumb/policies").join(digest(identity)), config.to_string());
        let (folder, done) = (place.join("package"), place.join("installed"));
        fs_err::create_dir_all(&place).map_err(failed)?;
        let _lock = lock_file(&place.with_extension("lock")).await.map_err(failed)?;
        if !done.exists() {
            let (archive, target) = (self.download(url).await?, place.clone());
            let replace = move || {
                fs_err::remove_dir_all(&target).and_then(|()| fs_err::create_dir(&target))?;
                unpack(archive, &target)
            };
            blocking(replace).await.map_err(failed)?;
            let project = own_project(&folder.join(MANIFEST))?;
            Site::of_project(&project, &self.site().environment).language().install(events).await?;
            fs_err::write(&done, "").map_err(failed)?;
        }
        let config_file = place.join(format!("config-{}.json", digest(&config)));
        if fs_err::read_to_string(&config_file).ok().as_ref() != Some(&config) {
            fs_err::write(&config_file, config).map_err(failed)?;
        }
        Ok((folder, config_file))
    }

    async fn download(&self, url: &str) -> Result<std::fs::File, Diagnostic> {
        let unfetched = |error| failed(format!("cannot download it: {}", http::cause(error)));
        let client = http::client(&self.site().environment).map_err(failed)?;
        let mut response = http::send_retrying(|| client.get(url)).await.map_err(unfetched)?;
        let mut file = tempfile::tempfile().map_err(failed)?;
        while let Some(chunk) = response.chunk().await.map_err(unfetched)? {
            file.write_all(&chunk).map_err(failed)?;
        }
        file.rewind().map(|()| file).map_err(failed)
    }
}

/// A Python pack gets an environment of its own, so that nothing is installed into the user's.
fn own_project(manifest: &Path) -> Result<Project, Diagnostic> {
    let mut project = Project::from_manifest(manifest, codes::POLICY_PACK_FAILED)?;
    if project.runtime.name == "python" && !project.runtime.options.contains_key("virtualenv") {
        project.runtime.options.insert("virtualenv".into(), "venv".into());
        let mut fields = plumb_project::yaml::to_json(&plumb_base::text::read(manifest).map_err(failed)?)
            .map_err(failed)?;
        fields["runtime"] = serde_json::json!({ "name": "python", "options": project.runtime.options });
        fs_err::write(manifest, fields.to_string()).map_err(failed)?;
    }
    Ok(project)
}

fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..16])
}

fn failed(cause: impl ToString) -> Diagnostic {
    Diagnostic::error(codes::POLICY_PACK_FAILED, cause.to_string())
}
