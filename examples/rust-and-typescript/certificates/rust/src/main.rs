use std::collections::BTreeMap;

use plumb::Config;
use plumb_tls::*;

fn main() {
    plumb::run(program)
}

fn program() -> plumb::Result {
    let hosts: Vec<String> = Config::new().get("hosts")?.unwrap_or(vec!["api".into(), "web".into()]);
    let new_key = |name: &str| PrivateKey::new(name, PrivateKeyArgs::new().algorithm("ED25519"));

    let authority_key = new_key("authority");
    let authority = SelfSignedCert::new(
        "authority",
        SelfSignedCertArgs::new()
            .private_key_pem(authority_key.private_key_pem())
            .subjects([SelfSignedCertSubjectArgs::new().common_name("Example CA")])
            .is_ca_certificate(true)
            .validity_period_hours(24 * 365)
            .allowed_uses(["cert_signing"]),
    );

    let (mut chains, mut keys) = (BTreeMap::new(), BTreeMap::new());
    for host in &hosts {
        plumb::component("example:index:Identity", host, |_| {
            let key = new_key(host);
            let request = CertRequest::new(
                host,
                CertRequestArgs::new()
                    .private_key_pem(key.private_key_pem())
                    .dns_names([format!("{host}.internal")]),
            );
            let certificate = LocallySignedCert::new(
                host,
                LocallySignedCertArgs::new()
                    .cert_request_pem(request.cert_request_pem())
                    .ca_private_key_pem(authority_key.private_key_pem())
                    .ca_cert_pem(authority.cert_pem())
                    .validity_period_hours(24 * 90)
                    .allowed_uses(["server_auth"]),
            );
            chains.insert(host, plumb::format!("{}{}", certificate.cert_pem(), authority.cert_pem()));
            keys.insert(host, key.private_key_pem());
        });
    }

    plumb::export("chains", chains);
    plumb::export("keys", keys);
    Ok(())
}
