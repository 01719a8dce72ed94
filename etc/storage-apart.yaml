# Keeps NVMe/RDMA and iSER on a partition and a virtual lane apart from GPU traffic.
roles:
  storage: ["storage*"]

partitions:
  default:                    # GPU traffic. Limited members reach the subnet manager, and not each other.
    full: [role:compute]
  storage:                    # On the hosts, the IPoIB child interface ib0.8010.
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
