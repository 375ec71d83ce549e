# Removes openshift-sdn from this node, once every node is ready to.
. "${0%/*}/prepare.sh"

account=/var/run/secrets/kubernetes.io/serviceaccount
kubectl config set-cluster cluster --server="$API_SERVER" --certificate-authority="$account/ca.crt"
touch /tmp/staged
until kubectl --cluster=cluster --token="$(<"$account/token")" --namespace="$(<"$account/namespace")" \
  wait --for='jsonpath={.data.go}=true' --timeout=60s configmap/migrate-clean-sdn; do sleep 1; done

touch "$RECORD/cleaned"
remove_files "$SDN_CNI_CONFIGS" "$SDN_CNI_BINARIES" "$SDN_PATHS"
# Egress IPs are plain addresses of the NIC. Left there, the node would keep answering for them.
ip -o -4 address show | awk -v node="$NODE_IP" '
  FILENAME != "-" { egress[$1]; next }
  { split($4, address, "/") }
  address[1] != node && (address[1] in egress || /:eip/) { print "address del", $4, "dev", $2 }
' "${0%/*}/egress-ips" - | ip -batch -
drop_chains "$SDN_CHAINS"
# Last, because ovnkube-node starts the moment that this bridge is gone.
vsctl --if-exists del-br "$SDN_BRIDGE"
