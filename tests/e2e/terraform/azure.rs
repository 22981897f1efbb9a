//! The azurerm provider on `clouds/arm.py`.

use super::Project;
use crate::harness::Running;

const ZERO: &str = "00000000-0000-0000-0000-000000000000";
const FIRST: &str = "{ name: first, addressPrefixes: [10.0.1.0/24] }";

const NETWORK: &str = "
    resources:
      network:
        type: azurerm:VirtualNetwork
        properties:
          { name: network, resourceGroupName: story, location: westeurope, addressSpaces: [10.0.0.0/16], subnets: [INLINE] }
      standalone:
        type: azurerm:Subnet
        properties:
          { name: standalone, resourceGroupName: story, virtualNetworkName: '${network.name}', addressPrefixes: [10.0.9.0/24] }";

const INTERFACE: &str = "
      interface:
        type: azurerm:NetworkInterface
        properties:
          name: interface
          resourceGroupName: story
          location: westeurope
          ipConfigurations: [{ name: main, subnetId: '${standalone.id}', privateIpAddressAllocation: Dynamic }]";

/// A certificate for the stand-in, and its key.
fn certificate() -> [String; 2] {
    let project = Project::new("terraform", &["tls"]);
    project.program(
        "
        resources:
          key: { type: tls:PrivateKey, properties: { algorithm: RSA } }
          certificate:
            type: tls:SelfSignedCert
            properties:
              privateKeyPem: ${key.privateKeyPem}
              validityPeriodHours: 24
              allowedUses: [server_auth]
              ipAddresses: [127.0.0.1]
              subjects: [{ commonName: arm }]
        outputs:
          certificate: ${certificate.certPem}
          key: ${key.privateKeyPem}",
    );
    project.app.up();
    let outputs = project.app.outputs();
    ["certificate", "key"].map(|name| outputs[name].as_str().unwrap().to_owned())
}

fn start() -> (Project, Running) {
    let mut project = Project::new("terraform-azurerm", &["azurerm"]);
    let files = ["certificate.pem", "key.pem"];
    files.iter().zip(certificate()).for_each(|(file, pem)| project.app.write(file, &pem));
    let (arm, address) = project.stand_in("arm.py", &files);
    project.app.set_env("SSL_CERT_FILE", project.app.dir().join(files[0]));
    project.app.set_env("ARM_PROVIDER_ENHANCED_VALIDATION", "false");
    // Requests for loopback pass a proxy by. Any other would end at the stand-in.
    project.app.set_env("HTTPS_PROXY", format!("http://{address}"));
    project.configure(&[
        ("azurerm:features", "{}"),
        ("azurerm:metadataHost", &address),
        ("azurerm:subscriptionId", ZERO),
        ("azurerm:tenantId", ZERO),
        ("azurerm:clientId", ZERO),
        ("azurerm:clientSecret", "dummy"),
        ("azurerm:useMsi", "false"),
        ("azurerm:useCli", "false"),
        ("azurerm:resourceProviderRegistrations", "none"),
    ]);
    (project, arm)
}

fn inline_subnets_spare_the_standalone_one(program: &str) {
    let (project, _arm) = start();
    project.program(&program.replace(", subnets: [INLINE]", ""));
    project.apply(&["up"]);
    assert!(project.cloud_changes().contains(&"create standalone".to_owned()));

    project.program(&program.replace("INLINE", FIRST));
    project.apply(&["up"]).says("standalone");
    assert_eq!(project.cloud_changes(), ["create first"]);
    project.assert_settled();

    project.program(&program.replace("INLINE", "{ name: second, addressPrefixes: [10.0.2.0/24] }"));
    project.apply(&["up", "--refresh"]);
    assert_eq!(project.cloud_changes(), ["delete first", "create second"]);
    project.assert_settled();

    project.apply(&["destroy"]);
    assert!(project.cloud_changes().contains(&"delete network".to_owned()));
}

#[test]
#[ignore = "needs the azurerm provider: run scripts/terraform-stories"]
fn an_inline_subnet_never_deletes_an_idle_standalone_one() {
    inline_subnets_spare_the_standalone_one(NETWORK);
}

#[test]
#[ignore = "needs the azurerm provider: run scripts/terraform-stories"]
fn an_inline_subnet_never_deletes_a_standalone_one_in_use() {
    inline_subnets_spare_the_standalone_one(&format!("{NETWORK}{INTERFACE}"));
}
