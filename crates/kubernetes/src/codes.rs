//! The diagnostic codes of the Kubernetes provider.

plumb_core::declare_codes! {
    /// A setting of the Kubernetes provider has a value that it cannot take, or contradicts another.
    SETTING = "kubernetes-setting";
    /// The kubeconfig could not be read, or lacks the context or cluster asked for. The setting `kubeconfig`
    /// takes a path or the text itself. Without it, Plumb tries `$KUBECONFIG`, `~/.kube/config`, and then the
    /// service account of the pod that it runs in.
    KUBECONFIG = "kubernetes-kubeconfig";
    /// The API server did not answer, or did not accept the credentials. If the cluster is gone for good and
    /// nothing answers at its address, set `PULUMI_K8S_DELETE_UNREACHABLE=true` for a refresh or destroy, to take its
    /// objects out of the state.
    UNREACHABLE = "kubernetes-unreachable";
    /// The kubeconfig leads to another cluster than the one that holds this stack's objects. Going on would
    /// forget those objects, or make them a second time. Switch the context back, or pin it in the provider.
    OTHER_CLUSTER = "kubernetes-other-cluster";
    /// Nothing shows that the kubeconfig leads to this stack's cluster: the state does not name it, as when Pulumi
    /// wrote it, and none of the stack's objects is there. If it is the right one and they were all deleted, put its
    /// address into `PLUMB_K8S_CONFIRM_CLUSTER` for one run.
    UNPROVED_CLUSTER = "kubernetes-unproved-cluster";
    /// The object lacks something that every Kubernetes object needs, or a `pulumi.com/*` annotation has a
    /// value that cannot be read.
    INVALID_OBJECT = "kubernetes-invalid-object";
    /// The cluster does not serve this kind in this API version. A custom resource needs its
    /// CustomResourceDefinition first: list that in `dependsOn`.
    UNKNOWN_KIND = "kubernetes-unknown-kind";
    /// The API server refused the request. The message is the server's own.
    REFUSED = "kubernetes-refused";
    /// Another field manager set a field that the program gives another value. Leave the field to that manager
    /// (remove it, or list it in `ignoreChanges`), or take it over with the annotation `pulumi.com/patchForce`.
    CONFLICT = "kubernetes-conflict";
    /// An object of this name exists, but this resource did not create it. Plumb leaves it alone.
    NOT_OURS = "kubernetes-not-ours";
    /// The object was written, but did not become ready in time. It stays in the state, and the next `up`
    /// waits for it again. `customTimeouts` sets the limit; `pulumi.com/skipAwait` turns the wait off.
    NOT_READY = "kubernetes-not-ready";
    /// The object was told to go but is still there, usually because a finalizer's controller has not
    /// finished. It stays in the state, and the next run deletes it again.
    NOT_GONE = "kubernetes-not-gone";
    /// A ConfigMap or Secret was changed in place. Pods read environment variables only when they start. Leave
    /// out `metadata.name`, and each change makes a new object and rolls the workloads that refer to it.
    PODS_NOT_RESTARTED = "kubernetes-pods-not-restarted";
    /// Something that does not stop the run: a warning from the API server, a field taken back from `kubectl`,
    /// or a part of the program that this preview cannot show.
    NOTICE = "kubernetes-notice";
    /// A manifest, values file or kustomization could not be read or written.
    MANIFEST = "kubernetes-manifest";
    /// Charts need `helm`, and kustomizations need `kubectl`, on the PATH.
    MISSING_PROGRAM = "kubernetes-missing-program";
    /// `helm`, `kubectl` or a post-renderer failed. The message is that program's own.
    PROGRAM_FAILED = "kubernetes-program-failed";
}
