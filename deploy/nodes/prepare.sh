# Checks that OVN can run on this node, and records what a rollback has to put back. It changes no traffic.
. "${0%/*}/common.sh"

check_node() {
  local holder mtu
  vsctl --timeout=10 show >/dev/null || fail "Open vSwitch does not answer in /run/openvswitch."
  holder=$(address_holder) || fail "No interface holds $NODE_IP. Set direct.gatewayInterface."
  if vsctl br-exists "$holder"; then
    [[ $OPENVSWITCH == host ]] ||
      fail "The node's address is on the bridge $holder, and replacing Open vSwitch would cut it off. Set direct.openvswitch: host."
    [[ $holder == "$GATEWAY_BRIDGE" ]] || fail "The node's address is on the bridge $holder. Set gatewayBridge: $holder."
    uplink_of "$holder" >/dev/null
  elif ip link show dev "$GATEWAY_BRIDGE" >/dev/null 2>&1; then
    fail "$GATEWAY_BRIDGE exists, but the node's address is on $holder. Set gatewayBridge to an unused name."
  fi
  [[ $OPENVSWITCH == pod || $(vsctl --if-exists get Open_vSwitch . external_ids:system-id) ]] ||
    fail "Open vSwitch has no external_ids:system-id, which OVN needs to name this node."
  [[ $GATEWAY_MODE == local || $(ip -4 route show default dev "$holder") ]] ||
    fail "The default route does not leave through $holder, so pods would not get out. Set routingViaHost: true."
  mtu=$(ip -o link show dev "$holder" | sed -E 's/.* mtu ([0-9]+).*/\1/')
  ((mtu >= POD_MTU + 58)) || fail "$holder has MTU $mtu, too small for pods with $POD_MTU under Geneve. Lower the setting mtu."
  [[ $DROP_ADMIN_RULES == true || ! $(admin_rules) ]] ||
    fail "OVN will not enforce these rules. Replace them, then set direct.dropAdminRules: $(admin_rules)"
}

record_node() {
  local new=$RECORD/before.new
  mkdir -p "$new"
  on_host iptables-save | sed '/^-A \(INPUT\|FORWARD\|POSTROUTING\) /!d' >"$new/rules"
  admin_rules >"$new/admin-rules"
  ovs_keys external_ids >"$new/external_ids"
  ovs_keys other_config >"$new/other_config"
  vsctl get-ssl >"$new/ssl"
  if vsctl br-exists "$GATEWAY_BRIDGE"; then
    vsctl br-get-external-id "$GATEWAY_BRIDGE" bridge-uplink >"$new/uplink"
    ovs-ofctl -O OpenFlow13 --no-stats --no-names dump-flows "$GATEWAY_BRIDGE" >"$new/flows"
  fi
  mv "$new" "$RECORD/before"
}

# Once the SDN is gone, the node no longer looks as these checks expect.
[[ -e $RECORD/cleaned ]] || check_node
[[ -e $RECORD/before ]] || record_node
hold_node_ready
