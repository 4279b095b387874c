/* Which sanitizers the build has: gcc says so by macros, and clang by features. */
#ifndef SM_BALANCE_SANITIZERS_H
#define SM_BALANCE_SANITIZERS_H

#ifdef __has_feature
#define SM_HAS_FEATURE(name) __has_feature(name)
#else
#define SM_HAS_FEATURE(name) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || SM_HAS_FEATURE(address_sanitizer)
#define SM_ADDRESS_SANITIZER
#endif

#if defined(SM_ADDRESS_SANITIZER) || defined(__SANITIZE_THREAD__) ||                               \
    SM_HAS_FEATURE(thread_sanitizer)
#define SM_SANITIZED
#endif

#endif
