#include "sm/sa/group_mirror.h"

#include "sm/sa/groups.h"
#include "sm/sa/multicast_tops.h"

namespace weft::sm::sa {
namespace {

constexpr auto kMirrorInterval = std::chrono::seconds(5);

}  // namespace

GroupMirror::GroupMirror(mad::Transactor& transactor, Ledger& ledger, std::function<Lid()> master)
    : transactor_(transactor), ledger_(ledger), master_(std::move(master)), timer_(transactor.loop()) {
  transactor.serve(mad::Class::Administration, [this](const mad::Packet& packet) { receive(packet); });
  timer_.start({}, [this] { ask(); });
}

GroupMirror::~GroupMirror() { transactor_.serve(mad::Class::Administration, {}); }

// Without the SA key, the table has one record for each group, and no members.
void GroupMirror::ask() {
  timer_.start(kMirrorInterval, [this] { ask(); });
  asked_ = master_();
  if (asked_ == kNoLid) return;
  const SaHeader header{.common = {.management_class = mad::Class::Administration,
                                   .class_version = kClassVersion,
                                   .method = mad::Method::GetTable,
                                   .transaction = ++transaction_,
                                   .attribute = raw(Kind::Member)}};
  std::array<uint8_t, mad::kMadSize> request{};
  std::ranges::copy(bytes_of(header), request.begin());
  transactor_.transport().send({.lid = asked_, .queue_pair = 1}, request, kMirrorInterval / 2);
}

void GroupMirror::receive(const mad::Packet& packet) {
  const auto header = record_from<SaHeader>(packet.bytes);
  if (packet.timed_out || packet.bytes.size() < sizeof header || packet.from.lid != asked_ ||
      !mad::is_response(header.common.method) || static_cast<uint32_t>(header.common.transaction) != transaction_ ||
      header.common.attribute != raw(Kind::Member) || header.common.status != 0 ||
      header.record_words != sizeof(MemberRecord) / 8) {
    return;
  }
  std::vector<MemberRecord> records;
  auto rest = packet.bytes.subspan(sizeof header);
  for (; rest.size() >= sizeof(MemberRecord); rest = rest.subspan(sizeof(MemberRecord))) {
    records.push_back(record_from<MemberRecord>(rest));
  }
  remember_multicast_top(ledger_, remember_groups(ledger_, records, rest.empty()));
}

}  // namespace weft::sm::sa
