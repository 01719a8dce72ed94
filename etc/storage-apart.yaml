# Keeps NVMe/RDMA and iSER on a partition and a virtual lane apart from GPU traffic.
roles:
  storage: ["storage*"]

partitions:
  default:                    # GPU traffic. Every other port is a limited member, so that it reaches the manager.
    full: [role:compute]
  storage:                    # Targets listen, and hosts connect, on the IPoIB child interface ib0.8010.
    pkey: 0x0010
    full: [role:storage]
    limited: [role:compute]   # They reach the targets here, and not each other.

qos:
  classes:
    storage:
      share: 30               # Percent of a busy link. The rest is for other traffic; an idle share is not wasted.
      match:
        - partition: storage
        - service: [nvme, iser]
