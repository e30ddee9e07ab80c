#pragma once

#include <map>
#include <memory>

#include "exchange/requests.hpp"
#include "exchange/store/folders.hpp"
#include "system/file.hpp"

namespace rankbar::detail {

/// Requests and answers as files in a run's folder, which no other run reads. A request counts only
/// if the reader's own user has written it. Only a request creates the folder.
class DirectoryChannel : public RequestChannel {
 public:
  explicit DirectoryChannel(std::shared_ptr<RunFolder> folder, Topic topic = Topic::questions)
      : folder_(std::move(folder)),
        request_name_(topic == Topic::stop ? stop_request_name : request_name),
        answer_suffix_(topic == Topic::stop ? stop_answer_suffix : answer_suffix) {}

  void send_request(const Request& request) override;
  /// Passes over files that cannot be read.
  std::vector<Answer> receive_answers() override;
  std::optional<Request> receive_request() override;
  void send_answers(int rank, const std::vector<Answer>& answers) override;

 private:
  std::shared_ptr<RunFolder> folder_;
  std::string_view request_name_;
  std::string_view answer_suffix_;
  std::map<std::filesystem::path, FileVersion> seen_;
};

}  // namespace rankbar::detail
