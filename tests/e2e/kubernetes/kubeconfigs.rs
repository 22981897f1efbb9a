//! The ways in which a kubeconfig may lead to the cluster. `kubectl` must take each of them too.

use std::io::{self, Read, Write};
use std::net::TcpStream;

use serde_json::{Value as Json, json};

use super::fixture::{Kube, config_map};
use super::server::{dead_address, respond, serve};

fn splice(client: TcpStream, address: &str) -> io::Result<()> {
    let mut server = TcpStream::connect(address)?;
    let (mut from, mut to) = (client.try_clone()?, server.try_clone()?);
    std::thread::spawn(move || io::copy(&mut from, &mut to));
    io::copy(&mut server, &mut &client).map(drop)
}

/// A SOCKS 5 proxy that takes every host name for `address`.
fn socks(address: String) -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("socks5://{}", listener.local_addr().unwrap());
    let answer = move |mut client: TcpStream| {
        let mut head = [0; 5];
        client.read_exact(&mut head[..2])?;
        client.read_exact(&mut vec![0; head[1].into()])?;
        client.write_all(&[5, 0])?;
        client.read_exact(&mut head)?;
        client.read_exact(&mut vec![0; usize::from(head[4]) + 2])?;
        client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
        splice(client, &address)
    };
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let answer = answer.clone();
            std::thread::spawn(move || answer(client));
        }
    });
    url
}

/// Previews a create with the lab's kubeconfig, after `edit` has changed its cluster and user.
#[track_caller]
fn is_taken(kube: &mut Kube, edit: impl FnOnce(&mut Json, &mut Json)) {
    let mut kubeconfig = kube.kubeconfig();
    let (mut cluster, mut user) =
        (kubeconfig["clusters"][0]["cluster"].take(), kubeconfig["users"][0]["user"].take());
    edit(&mut cluster, &mut user);
    (kubeconfig["clusters"][0]["cluster"], kubeconfig["users"][0]["user"]) = (cluster, user);
    kube.use_kubeconfig(&kubeconfig);
    kube.spawn(kube.command("kubectl", &["get", "--raw", "/api"])).wait().succeeded();
    kube.declare(json!({ "it": config_map("it", json!({})) })).ok(&["preview"]);
}

#[test]
fn credentials_and_certificates_in_every_form_are_taken() {
    let mut kube = Kube::new();
    let token = kube.kubeconfig()["users"][0]["user"]["token"].as_str().unwrap().to_owned();
    kube.write("../token", &format!("{token}\n"));
    for words in [
        "req -new -newkey rsa:2048 -nodes -subj /CN=me -keyout ../me.key -out me.csr",
        "x509 -req -in me.csr -signkey ../me.key -days 1 -out ../me.crt",
    ] {
        kube.spawn(kube.command("openssl", &words.split(' ').collect::<Vec<_>>())).wait().succeeded();
    }
    kube.app.set_env("HTTPS_PROXY", dead_address());
    is_taken(&mut kube, |cluster, user| {
        let wrapped = cluster["certificate-authority-data"].as_str().unwrap().replace('A', "A\n");
        cluster["certificate-authority-data"] = wrapped.into();
        *user = json!({ "tokenFile": "token", "client-certificate": "me.crt", "client-key": "me.key" });
    });

    let version = "client.authentication.k8s.io/v1";
    let credential =
        json!({ "apiVersion": version, "kind": "ExecCredential", "status": { "token": "'$HEAD$TAIL'" } });
    let script = format!("echo \"$KUBERNETES_EXEC_INFO\" | grep -q 127.0.0.1 && echo '{credential}'");
    kube.app.set_env("HEAD", &token[..4]);
    is_taken(&mut kube, |cluster, user| {
        *cluster = json!({ "server": cluster["server"], "insecure-skip-tls-verify": true });
        let exec = json!({
            "apiVersion": version, "command": "sh", "args": ["-c", script], "env": [{ "name": "TAIL", "value": token[4..] }],
            "interactiveMode": "Never", "provideClusterInfo": true,
        });
        *user = json!({ "exec": exec, "as": "somebody", "as-groups": ["system:masters"] });
    });
}

#[test]
fn a_cluster_that_only_a_proxy_knows_is_reached() {
    let mut kube = Kube::new();
    let address =
        kube.kubeconfig()["clusters"][0]["cluster"]["server"].as_str().unwrap().replace("https://", "");
    let socks = socks(address.clone());
    let connect = serve(move |_, mut client| {
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        splice(client, &address)
    });
    let hidden = dead_address().replace("http://127.0.0.1", "https://localhost");
    for proxy in [format!("http://{connect}"), socks] {
        is_taken(&mut kube, |cluster, _| {
            (cluster["server"], cluster["tls-server-name"]) = (hidden.as_str().into(), "127.0.0.1".into());
            cluster["proxy-url"] = proxy.into();
        });
    }
}

#[test]
fn a_renewed_oidc_token_is_saved_as_its_refresh_token_is_spent() {
    let mut kube = Kube::new();
    let mut kubeconfig = kube.kubeconfig();
    let token = kubeconfig["users"][0]["user"]["token"].take();
    let answer =
        |body: Json| serve(move |_, connection| respond(connection, 200, "", body.to_string().as_bytes()));
    let endpoint = answer(json!({ "id_token": token, "refresh_token": "second" }));
    let issuer = answer(json!({ "token_endpoint": format!("http://{endpoint}") }));
    let mut config = json!({ "idp-issuer-url": format!("http://{issuer}"), "id-token": "expired", "refresh-token": "first" });
    let provider = |config: &Json| json!({ "auth-provider": { "name": "oidc", "config": config } });
    kubeconfig["users"][0]["user"] = provider(&config);
    kube.use_kubeconfig(&kubeconfig);
    kube.declare(json!({ "it": config_map("it", json!({})) })).ok(&["preview"]);
    (config["id-token"], config["refresh-token"]) = (token, "second".into());
    kubeconfig["users"][0]["user"] = provider(&config);
    assert_eq!(kube.read("../kubeconfig"), kubeconfig.to_string());
}
