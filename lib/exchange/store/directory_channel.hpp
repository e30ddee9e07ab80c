#pragma once

#include <map>
#include <memory>

#include "exchange/requests.hpp"
#include "exchange/store/folders.hpp"
#include "system/file.hpp"

namespace rankbar::detail {

/// Requests and answers as files in a run's folder: `request`, and `RANK.answer`. Only the folder's
/// owner can write there, and no other run reads it. Only a request creates the folder.
class DirectoryChannel : public RequestChannel {
 public:
  explicit DirectoryChannel(std::shared_ptr<RunFolder> folder) : folder_(std::move(folder)) {}

  void send_request(const Request& request) override;
  /// Passes over files that cannot be read.
  std::vector<Answer> receive_answers() override;
  std::optional<Request> receive_request() override;
  void send_answers(int rank, const std::vector<Answer>& answers) override;

 private:
  std::shared_ptr<RunFolder> folder_;
  std::map<std::filesystem::path, FileVersion> seen_;
};

}  // namespace rankbar::detail
