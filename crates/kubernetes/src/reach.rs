//! Whether the provider's cluster is the one that holds an object, and what may be done if it is not.

use std::time::Duration;

use plumb_core::evidence::Answer;
use plumb_core::{Diagnostic, Properties};
use plumb_engine::provider::ProviderResult;
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::cluster::Cluster;
use crate::cluster::identity::recorded;
use crate::codes;
use crate::past::Sighting;
use crate::rules::state::{self, CLUSTER, INPUTS};
use crate::session::{Session, Target};

/// Holds the address of a cluster that the user vouches for.
const CONFIRM: &str = "PLUMB_K8S_CONFIRM_CLUSTER";
const PROBE_TIME: Duration = Duration::from_secs(5);

/// What to do about an object of the state.
pub enum Reach<'a> {
    In(&'a Cluster),
    /// Take it as the state has it.
    Skip,
    /// Its cluster is gone, and the settings say to forget it.
    Forget,
}

impl Session {
    /// Makes sure that the object with these outputs lives in our cluster. `is_here` looks for the very object.
    pub async fn reach(
        &self,
        outputs: &Properties,
        is_here: impl Future<Output = ProviderResult<bool>>,
    ) -> ProviderResult<Reach<'_>> {
        let server = recorded(outputs, "server");
        let cluster = match &self.target {
            Target::Cluster(cluster) => cluster,
            Target::Unreachable(why) => return self.without_cluster(why, server).await,
            _ => return Ok(Reach::Skip),
        };
        let is_stored =
            state::uid(outputs).is_some() || [CLUSTER, INPUTS].iter().any(|key| outputs.contains_key(key));
        if !is_stored || self.is_confirmed(&cluster.identity.server) {
            // What is imported joins the stack as a new object does.
            self.admit_new().await?;
            return Ok(Reach::In(cluster));
        }
        let answer = match cluster.identity.holds(outputs) {
            Answer::Unknown(_) => self.survey(cluster).await.0.clone(),
            settled => settled,
        };
        match answer {
            Answer::Yes(_) => Ok(Reach::In(cluster)),
            Answer::Unknown(_) if is_here.await? => Ok(Reach::In(cluster)),
            _ if self.may_forget(server, &cluster.identity.server, &answer).await => Ok(Reach::Forget),
            _ => Err(self.refusal(cluster, &answer, server).into()),
        }
    }

    /// Makes sure that a new object would join the stack's others.
    pub async fn admit_new(&self) -> Result<(), Diagnostic> {
        let Some(cluster) = self.cluster().filter(|cluster| !self.is_confirmed(&cluster.identity.server))
        else {
            return Ok(());
        };
        let server = self.past.server();
        match self.survey(cluster).await {
            (Answer::Yes(_), _) | (_, Some(Sighting::NothingToLookFor)) => Ok(()),
            (answer, _) if self.may_forget(server, &cluster.identity.server, answer).await => Ok(()),
            (answer, _) => Err(self.refusal(cluster, answer, server)),
        }
    }

    async fn without_cluster(&self, why: &Diagnostic, server: Option<&str>) -> ProviderResult<Reach<'_>> {
        let is_dead = async |silent: &str| match server {
            Some(server) => server == silent || !self.listens(server).await,
            // The state names no cluster, and a shell's context may be any.
            None => self.settings.names_cluster() || self.is_confirmed(silent),
        };
        match self.silent_server.as_deref().filter(|_| self.settings.delete_unreachable) {
            Some(silent) if is_dead(silent).await => Ok(Reach::Forget),
            _ if self.settings.skip_unreachable => Ok(Reach::Skip),
            Some(silent) if server.is_none() => {
                let message = format!(
                    "nothing answers at {silent}, but the state does not say that this was its cluster"
                );
                let remedy = format!("if it was, set `{CONFIRM}={silent}` as well");
                Err(Diagnostic::error(codes::UNPROVED_CLUSTER, message)
                    .on(&self.reference.urn)
                    .remedy(remedy)
                    .into())
            }
            _ => Err(why.clone().into()),
        }
    }

    /// Whether the stack has objects with a uid, of which none is found in this cluster.
    pub async fn misses_its_objects(&self) -> bool {
        let Some(cluster) = self.cluster() else { return false };
        matches!(self.survey(cluster).await.1, Some(Sighting::None | Sighting::Unclear))
    }

    async fn survey(&self, cluster: &Cluster) -> &(Answer, Option<Sighting>) {
        self.surveyed.get_or_init(|| self.past.survey(cluster)).await
    }

    fn is_confirmed(&self, server: &str) -> bool {
        self.environment.get(CONFIRM).is_some_and(|it| it.trim_end_matches('/') == server)
    }

    /// `deleteUnreachable` is for a cluster that is gone: another has its address, or nothing has.
    async fn may_forget(&self, recorded: Option<&str>, ours: &str, is_ours: &Answer) -> bool {
        let Some(server) = recorded.filter(|_| self.settings.delete_unreachable) else { return false };
        if server == ours { matches!(is_ours, Answer::No(_)) } else { !self.listens(server).await }
    }

    /// Whether anything takes connections at an address for which we have no credentials.
    async fn listens(&self, server: &str) -> bool {
        let probe = async {
            let url = reqwest::Url::parse(server).ok()?;
            let address = format!("{}:{}", url.host_str()?, url.port_or_known_default()?);
            timeout(PROBE_TIME, TcpStream::connect(address)).await.ok()?.ok()
        };
        let listens = self.probes.get(server.into(), async { Ok::<_, ()>(probe.await.is_some()) });
        listens.await.unwrap_or(true)
    }

    fn refusal(&self, cluster: &Cluster, answer: &Answer, recorded: Option<&str>) -> Diagnostic {
        let here = &cluster.identity.server;
        let back = "switch the context back, or set the provider's `context`";
        let confirm =
            format!("run `{CONFIRM}={here} plumb refresh`, which forgets the objects that it lacks");
        let refusal = match answer {
            Answer::No(why) => {
                let message = format!("the kubeconfig now leads to another cluster, at {here}; {why}");
                Diagnostic::error(codes::OTHER_CLUSTER, message).remedy(match recorded {
                    Some(_) => format!(
                        "{back}; if that cluster is gone for good, run `PULUMI_K8S_DELETE_UNREACHABLE=true plumb refresh`"
                    ),
                    None => format!("{back}; if this cluster is to take its place, {confirm}"),
                })
            }
            Answer::Yes(why) | Answer::Unknown(why) => {
                let message = format!(
                    "the cluster at {here} may not be this stack's: {why}, and none of the stack's objects is found there"
                );
                Diagnostic::error(codes::UNPROVED_CLUSTER, message)
                    .remedy(format!("{back}; if it is the right cluster, {confirm}"))
            }
        };
        let refusal = refusal.on(&self.reference.urn);
        if matches!(answer, Answer::No(_)) {
            self.wrong_cluster.get_or_init(|| refusal).clone()
        } else {
            refusal
        }
    }
}
