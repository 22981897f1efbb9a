import * as pulumi from "@pulumi/pulumi";
import * as tls from "@pulumi/tls";

const hosts = new pulumi.Config().getObject<string[]>("hosts") ?? ["api", "web"];
const newKey = (name: string, parent?: pulumi.Resource) => new tls.PrivateKey(name, { algorithm: "ED25519" }, { parent });

const authorityKey = newKey("authority");
const authority = new tls.SelfSignedCert("authority", {
    privateKeyPem: authorityKey.privateKeyPem,
    subjects: [{ commonName: "Example CA" }],
    isCaCertificate: true,
    validityPeriodHours: 24 * 365,
    allowedUses: ["cert_signing"],
});

export const chains: Record<string, pulumi.Output<string>> = {};
export const keys: Record<string, pulumi.Output<string>> = {};
for (const host of hosts) {
    const parent = new pulumi.ComponentResource("example:index:Identity", host);
    const key = newKey(host, parent);
    const request = new tls.CertRequest(host, { privateKeyPem: key.privateKeyPem, dnsNames: [`${host}.internal`] }, { parent });
    const certificate = new tls.LocallySignedCert(
        host,
        {
            certRequestPem: request.certRequestPem,
            caPrivateKeyPem: authorityKey.privateKeyPem,
            caCertPem: authority.certPem,
            validityPeriodHours: 24 * 90,
            allowedUses: ["server_auth"],
        },
        { parent },
    );
    chains[host] = pulumi.interpolate`${certificate.certPem}${authority.certPem}`;
    keys[host] = key.privateKeyPem;
}
