export const SDN_API = "/apis/network.openshift.io/v1";

export const CNI_CONFIG = {
  path: "/etc/cni/net.d/80-openshift-network.conf",
  text: JSON.stringify({ cniVersion: "0.4.0", name: "openshift-sdn", type: "openshift-sdn" }),
};

export const apiServer = () => `https://${process.env.KUBERNETES_SERVICE_HOST}:${process.env.KUBERNETES_SERVICE_PORT}`;

/** "subnet", "multitenant" or "networkpolicy". */
export const modeOf = (network) => network.pluginName.toLowerCase().split("-").at(-1);
