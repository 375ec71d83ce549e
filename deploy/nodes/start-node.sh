# Starts ovnkube-node, at the cutover and after every boot.
set -euo pipefail
. "${0%/*}/gateway.sh"

# The two plugins would fight over routes. Waiting here lets the pod start ahead of the outage,
# and makes it harmless on a node that missed the cutover.
echo "Waiting until Open vSwitch answers and openshift-sdn's port tun0 is gone"
until port=$(vsctl --bare --columns=name find Port name=tun0) && [[ ! $port ]]; do sleep 0.1; done

build_gateway_bridge
exec /root/ovnkube.sh ovn-node
