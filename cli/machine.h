/* What Linux allows this process, and what the process has used. */
#ifndef SM_CLI_MACHINE_H
#define SM_CLI_MACHINE_H

#include <stddef.h>
#include <stdint.h>

/* The least of the machine's memory, its control groups' limits and the address space's. */
uint64_t machine_memory(void);

/* This process's share of the cores, when `sharers` processes run on the host. */
unsigned machine_cores(unsigned sharers);

/* 0 if /proc does not say. */
uint64_t peak_resident_bytes(void);

/* Lets go of the shared libraries' resident code and constants, which come back as they are used.
 * Much of it, above all MPI's, served only to load and start them. */
void shed_library_pages(void);

/* The processor's model, and the type of the file system that holds a file. Empty if unknown. */
void processor_name(char *name, size_t capacity);
void file_system_name(const char *path, char *name, size_t capacity);

/* The file that is mapped at an address. */
void mapped_file_name(const void *address, char *name, size_t capacity);

#endif
