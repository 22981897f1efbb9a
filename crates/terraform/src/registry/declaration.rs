//! Which provider a package stands for: as a project writes it, and as SDKs and state hold it.

use std::path::Path;

use plumb_core::package::Parameterization;
use plumb_core::{Diagnostic, Package};
use semver::Version;
use serde::{Deserialize, Serialize};

use super::address::{Address, FILE_PREFIX};
use super::constraint::Constraint;
use crate::{PLUGIN, codes};

/// Its JSON is the package's parameter, as Pulumi writes it.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Declaration {
    #[serde(flatten)]
    pub origin: Origin,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    includes: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    excludes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    provider_name: Option<String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    /// `version` is a constraint until the installer has settled it.
    Remote {
        url: String,
        version: String,
    },
    Local {
        path: String,
    },
}

fn invalid(message: String) -> Diagnostic {
    Diagnostic::error(codes::INVALID_TERRAFORM_PACKAGE, message).remedy(
        "write `parameters: [hashicorp/random, 3.9.0]`, or `parameters: [./terraform-provider-random]`",
    )
}

pub fn parse_remote(url: &str, version: &str) -> Result<(Address, Constraint), Diagnostic> {
    let address = Address::parse(url).ok_or_else(|| {
        invalid(format!("`{url}` is neither a provider's address nor a path that starts with `.` or `/`"))
    })?;
    let constraint = Constraint::parse(version)
        .ok_or_else(|| invalid(format!("`{version}` is not a version or a range of versions")))?;
    Ok((address, constraint))
}

impl Declaration {
    /// Reads the `parameters` of the entry `name` of `packages:`.
    pub fn parse(name: &str, parameters: &[String]) -> Result<Self, Diagnostic> {
        let (mut includes, mut excludes, mut provider_name, mut plain) =
            (Vec::new(), Vec::new(), None, Vec::new());
        let mut parameters = parameters.iter().map(String::as_str);
        while let Some(parameter) = parameters.next() {
            if !parameter.starts_with("--") {
                plain.push(parameter);
                continue;
            }
            let (flag, value) = (parameter.split_once('=').or_else(|| Some((parameter, parameters.next()?))))
                .ok_or_else(|| invalid(format!("`{parameter}` of the package `{name}` has no value")))?;
            match flag {
                "--include" => includes.extend(value.split(',').map(str::to_owned)),
                "--exclude" => excludes.extend(value.split(',').map(str::to_owned)),
                "--provider-name" => provider_name = Some(value.to_owned()),
                _ => return Err(invalid(format!("`{flag}` of the package `{name}` is not supported"))),
            }
        }
        let origin = match plain[..] {
            [path] if path.starts_with(['.', '/']) => {
                if name_in_file(path).is_none() {
                    provider_name.get_or_insert_with(|| name.to_owned());
                }
                Origin::Local { path: path.to_owned() }
            }
            [url] | [url, _] if !url.starts_with(['.', '/']) => {
                let version = plain.get(1).copied().unwrap_or_default();
                Origin::Remote { url: parse_remote(url, version)?.0.to_string(), version: version.to_owned() }
            }
            _ => {
                return Err(invalid(format!(
                    "the package `{name}` needs an address and a version, or a path alone"
                )));
            }
        };
        Ok(Self { origin, includes, excludes, provider_name })
    }

    pub fn of_package(package: &Package) -> Result<Self, Diagnostic> {
        let parameter = package.parameterization.as_ref().map_or(&[][..], |own| &own.value);
        serde_json::from_slice(parameter).map_err(|error| {
            invalid(format!("the package `{}` names no Terraform provider: {error}", package.name()))
        })
    }

    pub fn to_package(&self) -> Result<Package, Diagnostic> {
        let version = match &self.origin {
            Origin::Remote { version, .. } => {
                version.parse().map_err(|error| invalid(format!("`{version}`: {error}")))?
            }
            Origin::Local { .. } => Version::new(0, 0, 0),
        };
        let name = self.provider_name.as_deref().unwrap_or(self.provider_type()).to_owned();
        let value = serde_json::to_vec(self).map_err(|error| invalid(error.to_string()))?;
        Ok(Package {
            parameterization: Some(Parameterization { name, version, value }),
            ..Package::named(PLUGIN)
        })
    }

    /// The provider's own name, whatever the package is called.
    pub fn provider_type(&self) -> &str {
        let name = match &self.origin {
            Origin::Remote { url, .. } => url.rsplit('/').next(),
            Origin::Local { path } => name_in_file(path).or(self.provider_name.as_deref()),
        };
        name.unwrap_or_default()
    }

    /// Whether the package has the resource or data source of this Terraform name.
    pub fn wants(&self, type_name: &str) -> bool {
        let has = |names: &[String]| names.iter().any(|name| name == type_name);
        !has(&self.excludes) && (self.includes.is_empty() || has(&self.includes))
    }
}

/// `random` in `terraform-provider-random_v3.9.0`.
fn name_in_file(path: &str) -> Option<&str> {
    Path::new(path)
        .file_name()?
        .to_str()?
        .strip_prefix(FILE_PREFIX)?
        .split('_')
        .next()
        .filter(|name| !name.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(parameters: &str) -> Result<Declaration, Diagnostic> {
        Declaration::parse("entry", &parameters.split_whitespace().map(str::to_owned).collect::<Vec<_>>())
    }

    #[test]
    fn the_parameter_is_the_json_that_pulumi_writes() {
        let declaration =
            parse("hashicorp/random 3.3.0 --include=a,b --exclude b --provider-name dice").unwrap();
        let package = declaration.to_package().unwrap();
        assert_eq!(
            String::from_utf8_lossy(&package.parameterization.as_ref().unwrap().value),
            r#"{"remote":{"url":"registry.opentofu.org/hashicorp/random","version":"3.3.0"},"includes":["a","b"],"excludes":["b"],"providerName":"dice"}"#
        );
        assert_eq!((package.name(), package.default_provider_name().as_str()), ("dice", "default_3_3_0"));
        assert_eq!(["a", "b", "c"].map(|name| declaration.wants(name)), [true, false, false]);
        assert_eq!(Declaration::of_package(&package), Ok(declaration));
    }

    #[test]
    fn a_binary_names_its_package_if_it_can() {
        let name = |path| parse(path).unwrap().to_package().unwrap().name().to_owned();
        assert_eq!(name("./bin/terraform-provider-google-beta_v7.0.0_x5"), "google-beta");
        assert_eq!(name("/opt/provider"), "entry");
    }

    #[test]
    fn bad_parameters_are_named() {
        for (parameters, cause) in [
            ("", "needs an address"),
            ("./binary 1.0.0", "a path alone"),
            ("a/b newest", "`newest` is not a version"),
            ("a/b --fullDocs=true", "`--fullDocs` of the package `entry` is not supported"),
            ("a/b --include", "has no value"),
        ] {
            assert!(parse(parameters).unwrap_err().message.contains(cause), "{parameters}");
        }
    }
}
