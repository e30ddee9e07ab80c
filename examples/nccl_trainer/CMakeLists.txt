add_executable(nccl_trainer trainer.cu)
target_link_libraries(nccl_trainer PRIVATE rankbar::nccl rankbar::cuda)
