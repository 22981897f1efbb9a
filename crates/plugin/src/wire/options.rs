//! Resource options on the wire.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use plumb_core::package::parse_version;
use plumb_core::resource::{CustomTimeouts, HookBindings, HookPoint};
use plumb_core::{CollectMap, Diagnostic, Resource};
use plumb_engine::monitor::{Alias, AliasParent, AliasSpec, PluginChoice, ResourceOptions};
use plumb_proto::{self as pb, alias, alias_spec::Parent};
use semver::Version;

use super::value::{Encoder, decode_value};
use super::{invalid, optional_text, parse_optional, parse_urns, present, urn_texts};

pub fn decode(wire: pb::ResourceOptions) -> Result<ResourceOptions, Diagnostic> {
    let providers = wire.providers.into_iter().filter(|(_, reference)| !reference.is_empty());
    let providers = providers.map(|(package, reference)| Ok((package, reference.parse()?)));
    Ok(ResourceOptions {
        depends_on: parse_urns(&wire.depends_on)?,
        provider: parse_optional(&wire.provider)?,
        providers: providers.collect_map::<Result<_, Diagnostic>>()?,
        plugin: plugin_choice(&wire.version, wire.plugin_download_url, wire.plugin_checksums)?,
        protect: wire.protect,
        retain_on_delete: wire.retain_on_delete,
        delete_before_replace: wire.delete_before_replace,
        deleted_with: parse_optional(&wire.deleted_with)?,
        replace_with: parse_urns(&wire.replace_with)?,
        ignore_changes: wire.ignore_changes,
        replace_on_changes: wire.replace_on_changes,
        replacement_trigger: decode_value(wire.replacement_trigger)?,
        additional_secret_outputs: wire.additional_secret_outputs,
        hide_diff: wire.hide_diff,
        aliases: wire
            .aliases
            .into_iter()
            .filter_map(|wire| wire.alias)
            .map(decode_alias)
            .collect::<Result<_, _>>()?,
        custom_timeouts: decode_timeouts(&wire.custom_timeouts.unwrap_or_default())?,
        import_id: present(wire.import),
        hooks: decode_hooks(wire.hooks.unwrap_or_default()),
    })
}

pub fn encode(options: &ResourceOptions) -> pb::ResourceOptions {
    let providers = options.providers.iter();
    let trigger = Some(&options.replacement_trigger).filter(|trigger| !trigger.is_null());
    pb::ResourceOptions {
        depends_on: urn_texts(&options.depends_on),
        protect: options.protect,
        ignore_changes: options.ignore_changes.clone(),
        replace_on_changes: options.replace_on_changes.clone(),
        version: optional_text(options.plugin.version.as_ref()),
        aliases: options.aliases.iter().map(encode_alias).collect(),
        provider: optional_text(options.provider.as_ref()),
        custom_timeouts: encode_timeouts(options.custom_timeouts),
        plugin_download_url: optional_text(options.plugin.download_url.as_ref()),
        retain_on_delete: options.retain_on_delete,
        deleted_with: optional_text(options.deleted_with.as_ref()),
        delete_before_replace: options.delete_before_replace,
        additional_secret_outputs: options.additional_secret_outputs.clone(),
        providers: providers.map(|(package, provider)| (package.clone(), provider.to_string())).collect_map(),
        plugin_checksums: options.plugin.checksums.clone(),
        hooks: encode_hooks(&options.hooks),
        import: optional_text(options.import_id.as_ref()),
        hide_diff: options.hide_diff.clone(),
        replace_with: urn_texts(&options.replace_with),
        replacement_trigger: trigger.map(|trigger| Encoder::MARKED.value(trigger)),
        parent: String::new(),
    }
}

/// The options that the state remembers, as hooks are told them.
pub fn encode_stored(resource: &Resource) -> pb::ResourceOptions {
    let options = ResourceOptions {
        depends_on: resource.dependencies.clone(),
        provider: resource.provider.clone(),
        protect: Some(resource.protect),
        retain_on_delete: Some(resource.retain_on_delete),
        deleted_with: resource.deleted_with.clone(),
        replace_with: resource.replace_with.clone(),
        ignore_changes: resource.ignore_changes.clone(),
        replace_on_changes: resource.replace_on_changes.clone(),
        replacement_trigger: resource.replacement_trigger.clone(),
        additional_secret_outputs: resource.additional_secret_outputs.clone(),
        hide_diff: resource.hide_diff.to_vec(),
        custom_timeouts: *resource.custom_timeouts,
        import_id: resource.import_id.clone(),
        hooks: (*resource.hooks).clone(),
        ..ResourceOptions::default()
    };
    pb::ResourceOptions { parent: optional_text(resource.parent.as_ref()), ..encode(&options) }
}

pub fn version(text: &str) -> Result<Option<Version>, Diagnostic> {
    let not_a_version = || invalid(format!("`{text}` is not a plugin version")).remedy("write it like 1.2.3");
    (!text.is_empty()).then(|| parse_version(text).ok_or_else(not_a_version)).transpose()
}

pub fn plugin_choice(
    version_text: &str,
    download_url: String,
    checksums: BTreeMap<String, Vec<u8>>,
) -> Result<PluginChoice, Diagnostic> {
    Ok(PluginChoice {
        version: version(version_text)?,
        download_url: present(download_url),
        checksums,
        package: None,
    })
}

fn decode_alias(wire: alias::Alias) -> Result<Alias, Diagnostic> {
    let spec = match wire {
        alias::Alias::Urn(urn) => return urn.parse().map(Alias::Urn),
        alias::Alias::Spec(spec) => spec,
    };
    let parent = match spec.parent {
        Some(Parent::NoParent(true)) => AliasParent::None,
        Some(Parent::ParentUrn(urn)) if !urn.is_empty() => AliasParent::Urn(urn.parse()?),
        _ => AliasParent::Same,
    };
    let [name, type_token, stack, project] = [spec.name, spec.r#type, spec.stack, spec.project].map(present);
    Ok(Alias::Spec(AliasSpec { name, type_token, stack, project, parent }))
}

fn encode_alias(alias: &Alias) -> pb::Alias {
    let alias = match alias {
        Alias::Urn(urn) => alias::Alias::Urn(urn.to_string()),
        Alias::Spec(spec) => alias::Alias::Spec(pb::AliasSpec {
            name: optional_text(spec.name.as_ref()),
            r#type: optional_text(spec.type_token.as_ref()),
            stack: optional_text(spec.stack.as_ref()),
            project: optional_text(spec.project.as_ref()),
            parent: match &spec.parent {
                AliasParent::Same => None,
                AliasParent::None => Some(Parent::NoParent(true)),
                AliasParent::Urn(urn) => Some(Parent::ParentUrn(urn.to_string())),
            },
        }),
    };
    pb::Alias { alias: Some(alias) }
}

/// Old Node SDKs say "no parent" where they mean "the same parent", and the other way round.
pub fn mend_old_node_alias(wire: &mut pb::Alias) {
    if let Some(alias::Alias::Spec(spec)) = &mut wire.alias {
        spec.parent = match spec.parent.take() {
            Some(Parent::NoParent(_)) => None,
            Some(Parent::ParentUrn(urn)) if !urn.is_empty() => Some(Parent::ParentUrn(urn)),
            _ => Some(Parent::NoParent(true)),
        };
    }
}

fn decode_timeouts(wire: &pb::CustomTimeouts) -> Result<CustomTimeouts, Diagnostic> {
    let seconds = |text: &str| match text {
        "" | "0" => Ok(0.0),
        _ => text.parse().map(|duration: SignedDuration| duration.as_secs_f64().max(0.0)).map_err(|_| {
            invalid(format!("the custom timeout `{text}` is not a duration"))
                .remedy("write it like `90s`, `5m` or `1h30m`")
        }),
    };
    Ok(CustomTimeouts {
        create: seconds(&wire.create)?,
        update: seconds(&wire.update)?,
        delete: seconds(&wire.delete)?,
        read: seconds(&wire.read)?,
    })
}

fn encode_timeouts(timeouts: CustomTimeouts) -> Option<pb::CustomTimeouts> {
    let text = |seconds: f64| match SignedDuration::try_from_secs_f64(seconds) {
        Ok(duration) if !duration.is_zero() => format!("{duration:#}").replace(' ', ""),
        _ => String::new(),
    };
    let [create, update, delete, read] =
        [timeouts.create, timeouts.update, timeouts.delete, timeouts.read].map(text);
    (timeouts != CustomTimeouts::default()).then_some(pb::CustomTimeouts { create, update, delete, read })
}

fn hook_lists(wire: &mut pb::HookBindings) -> [(HookPoint, &mut Vec<String>); 7] {
    [
        (HookPoint::BeforeCreate, &mut wire.before_create),
        (HookPoint::AfterCreate, &mut wire.after_create),
        (HookPoint::BeforeUpdate, &mut wire.before_update),
        (HookPoint::AfterUpdate, &mut wire.after_update),
        (HookPoint::BeforeDelete, &mut wire.before_delete),
        (HookPoint::AfterDelete, &mut wire.after_delete),
        (HookPoint::OnError, &mut wire.on_error),
    ]
}

fn decode_hooks(mut wire: pb::HookBindings) -> HookBindings {
    let bound = hook_lists(&mut wire).into_iter().filter(|(_, names)| !names.is_empty());
    bound.map(|(point, names)| (point, std::mem::take(names))).collect_map()
}

fn encode_hooks(hooks: &HookBindings) -> Option<pb::HookBindings> {
    let mut wire = pb::HookBindings::default();
    for (point, names) in hook_lists(&mut wire) {
        names.extend(hooks.get(&point).into_iter().flatten().cloned());
    }
    (!hooks.is_empty()).then_some(wire)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timeouts_are_go_durations() {
        let wire = |create: &str| pb::CustomTimeouts { create: create.into(), ..Default::default() };
        for (text, seconds) in [("1h30m", 5400.0), ("1m30s", 90.0), ("500ms", 0.5)] {
            let timeouts = decode_timeouts(&wire(text)).unwrap();
            assert_eq!((timeouts.create, encode_timeouts(timeouts)), (seconds, Some(wire(text))));
        }
        assert_eq!(decode_timeouts(&wire("1.5h")).unwrap().create, 5400.0);
        assert!(decode_timeouts(&wire("soon")).is_err());
    }

    #[test]
    fn an_old_node_alias_has_its_parent_mended() {
        let mended = |parent| {
            let spec = pb::AliasSpec { parent, ..Default::default() };
            let mut wire = pb::Alias { alias: Some(alias::Alias::Spec(spec)) };
            mend_old_node_alias(&mut wire);
            let Ok(Alias::Spec(spec)) = decode_alias(wire.alias.unwrap()) else { panic!("not a spec") };
            spec.parent
        };
        assert_eq!(mended(Some(Parent::NoParent(true))), AliasParent::Same);
        assert_eq!(mended(None), AliasParent::None);
    }
}
