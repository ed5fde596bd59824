/* A QEMU plugin. At each getppid call it prints how many instructions have run since the one before. */
#include <inttypes.h>
#include <stdio.h>

/* Debian ships no header for version 1 of the plugin interface. */
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void *callback);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id, void *callback);
void qemu_plugin_register_vcpu_tb_exec_inline(void *block, int operation, void *counter, uint64_t amount);
size_t qemu_plugin_tb_n_insns(void *block);

enum { ADD = 0, ARM64_GETPPID = 173 };
int qemu_plugin_version = 1;
static uint64_t count;

static void translated(uint64_t id, void *block) {
    qemu_plugin_register_vcpu_tb_exec_inline(block, ADD, &count, qemu_plugin_tb_n_insns(block));
}

static void called(uint64_t id, unsigned int processor, int64_t number) {
    if (number == ARM64_GETPPID) {
        dprintf(1, "%" PRIu64 "\n", count);
        count = 0;
    }
}

int qemu_plugin_install(uint64_t id) {
    qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
    qemu_plugin_register_vcpu_syscall_cb(id, called);
    return 0;
}
