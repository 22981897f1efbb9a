//! Which plugin serves a generated package.

use crate::context::context;
use crate::error::Failed;
use crate::promise::Promise;
use crate::wire;

/// What a generated crate knows of its package.
pub struct Package {
    /// The name that starts its tokens.
    pub name: &'static str,
    /// Its version. Empty leaves the choice to the engine.
    pub version: &'static str,
    /// Where its plugin is downloaded from. Empty for the usual place.
    pub download_url: &'static str,
    /// Set if its plugin is a general one.
    pub base: Option<Base>,
}

/// The general plugin that serves a package once it has been given a parameter.
pub struct Base {
    /// The plugin's name.
    pub name: &'static str,
    /// The plugin's version.
    pub version: &'static str,
    /// What makes it serve the package.
    pub parameter: &'static [u8],
}

/// What a request says of its plugin.
#[derive(Default)]
pub(crate) struct Plugin {
    pub version: String,
    pub download_url: String,
    pub reference: String,
}

impl Package {
    /// For tokens that come with no generated package: the engine chooses the plugin.
    pub(crate) const ANY: &Self = &Self { name: "", version: "", download_url: "", base: None };

    pub(crate) async fn plugin(
        &'static self,
        version: Option<&str>,
        download_url: Option<&str>,
    ) -> Result<Plugin, Failed> {
        if let Some(base) = &self.base {
            return Ok(Plugin { reference: self.reference(base).get().await?.clone(), ..Plugin::default() });
        }
        Ok(Plugin {
            version: version.unwrap_or(self.version).to_owned(),
            download_url: download_url.unwrap_or(self.download_url).to_owned(),
            reference: String::new(),
        })
    }

    fn reference(&'static self, base: &'static Base) -> Promise<String> {
        let register = async move {
            let request = wire::PackageRequest {
                name: base.name.into(),
                version: base.version.into(),
                download_url: self.download_url.into(),
                parameterization: Some(wire::Parameterization {
                    name: self.name.into(),
                    version: self.version.into(),
                    value: base.parameter.into(),
                }),
            };
            Ok(context().request::<wire::PackageResponse>(wire::REGISTER_PACKAGE, request).await?.reference)
        };
        *context()
            .packages
            .borrow_mut()
            .entry((self.name, self.version))
            .or_insert_with(|| Promise::spawn(register))
    }
}
