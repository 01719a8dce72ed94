#include "fabric/text_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/locale/encoding_utf.hpp>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "fabric/lines.h"
#include "fabric/types.h"
#include "fabric/words.h"

namespace weft {
namespace {

std::string from_utf16(std::string_view bytes, bool big_endian) {
  std::u16string units(bytes.size() / 2, 0);
  for (size_t i = 0; i < units.size(); ++i) {
    const auto first = static_cast<uint8_t>(bytes[2 * i]);
    const auto second = static_cast<uint8_t>(bytes[2 * i + 1]);
    units[i] = static_cast<char16_t>(big_endian ? first << 8 | second : second << 8 | first);
  }
  return boost::locale::conv::utf_to_utf<char>(units);
}

/// Reads each byte that is not part of a UTF-8 sequence as Latin-1.
std::string to_valid_utf8(std::string_view bytes) {
  return map_characters(bytes, [](char32_t character, bool) { return character; });
}

void unify_line_ends(std::string& text) {
  size_t kept = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '\r') {
      text[kept++] = text[at];
      continue;
    }
    // A CRLF file that was converted twice ends its lines with CR CR LF.
    const size_t next = std::min(text.find_first_not_of('\r', at), text.size());
    const size_t line_ends = next < text.size() && text[next] == '\n' ? 0 : next - at;
    for (size_t i = 0; i < line_ends; ++i) text[kept++] = '\n';
    at = next - 1;
  }
  text.resize(kept);
}

[[noreturn]] void fail_to_read(const std::filesystem::path& path) {
  throw Error(fmt::format("cannot read {}: {}", path.string(), std::generic_category().message(errno)));
}

[[noreturn]] void refuse_size(const std::filesystem::path& path, size_t most_bytes) {
  const std::string limit =
      most_bytes % kMebibyte == 0 ? fmt::format("{} MiB", most_bytes / kMebibyte) : fmt::format("{} bytes", most_bytes);
  throw Error(fmt::format("{} is larger than the limit of {}; check that it is the right file", path.string(), limit));
}

}  // namespace

std::string read_text_file(const std::filesystem::path& path, size_t most_bytes) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) fail_to_read(path);
  std::string bytes;
  std::error_code no_size;
  if (const auto size = std::filesystem::file_size(path, no_size); !no_size) {
    if (size > most_bytes) refuse_size(path, most_bytes);
    bytes.reserve(size);
  }
  std::array<char, 65536> piece{};
  while (const size_t count = std::fread(piece.data(), 1, piece.size(), file.get())) {
    bytes.append(piece.data(), count);
    if (bytes.size() > most_bytes) refuse_size(path, most_bytes);
  }
  if (std::ferror(file.get()) != 0) fail_to_read(path);
  return decode_text(std::move(bytes), path.string());
}

std::string decode_text(std::string bytes, std::string_view name) {
  if (bytes.starts_with("\x1F\x8B")) throw Error(fmt::format("{} is compressed; unpack it with gunzip", name));
  if (bytes.size() >= 2) {
    const bool big_endian = bytes.starts_with("\xFE\xFF") || bytes[0] == 0;
    if (big_endian || bytes.starts_with("\xFF\xFE") || bytes[1] == 0) bytes = from_utf16(bytes, big_endian);
  }
  if (bytes.find('\0') != std::string::npos) {
    throw Error(fmt::format("{} is not a text file; save it as plain text in UTF-8", name));
  }
  if (std::ranges::any_of(bytes, [](char byte) { return (byte & 0x80) != 0; })) bytes = to_valid_utf8(bytes);
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.erase(0, 3);
  if (bytes.find('\r') != std::string::npos) unify_line_ends(bytes);
  return bytes;
}

std::vector<std::string_view> split_lines(std::string_view text) {
  std::vector<std::string_view> lines;
  for_each_line(text, [&](size_t, std::string_view line) { lines.push_back(line); });
  return lines;
}

}  // namespace weft
