#include "mad/umad_ports.h"

#include <gtest/gtest.h>

namespace weft::mad {
namespace {

UmadPort listed_port(const char* device, uint64_t guid, bool link_up = true, bool carries_smps = true) {
  return {{device, PortNumber{1}, Guid{guid}}, link_up, carries_smps};
}

std::string chosen_devices(const std::vector<UmadPort>& ports, const char* port, const char* gsi_port = "") {
  const UmadChoice choice = choose_umad_ports(ports, port, gsi_port);
  return choice.smi.device + (choice.gsi ? " " + choice.gsi->device : "");
}

TEST(UmadPorts, TheDefaultHasALinkAndIsNoVirtualFunction) {
  const std::vector ports{listed_port("mlx5_0", 1, false), listed_port("mlx5_10", 2, true, false),
                          listed_port("mlx5_2", 3)};
  EXPECT_EQ(chosen_devices(ports, ""), "mlx5_2");
  EXPECT_EQ(chosen_devices(ports, "mlx5_0:1"), "mlx5_0");
  EXPECT_THROW(chosen_devices(ports, "mlx5_1"), Error);
}

TEST(UmadPorts, TheTwoDevicesOfOnePortArePairedWhicheverIsNamed) {
  const std::vector ports{listed_port("mlx5_0", 7, true, false), listed_port("mlx5_1", 8, true, false),
                          listed_port("smi0", 7), listed_port("smi1", 8)};
  for (const char* name : {"", "mlx5_0", "smi0:1", "0x7"})
    EXPECT_EQ(chosen_devices(ports, name), "smi0 mlx5_0") << name;
  EXPECT_EQ(chosen_devices(ports, "0x8", "0x8"), "smi1 mlx5_1");
}

TEST(UmadPorts, APortIsFoundAgainUnderAnotherNameAndNotByItsOldOne) {
  const UmadPort lost = listed_port("mlx5_0", 7);
  std::vector ports{listed_port("mlx5_0", 8), listed_port("mlx5_2", 7, true, false)};
  EXPECT_EQ(find_again(ports, lost), nullptr);
  ports.push_back(listed_port("ibp1s0", 7));
  EXPECT_EQ(find_again(ports, lost), &ports.back());
}

}  // namespace
}  // namespace weft::mad
