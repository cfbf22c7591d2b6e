// A wpcap.dll that must never be loaded.
#include <windows.h>

BOOL WINAPI DllMain(HINSTANCE self, DWORD reason, LPVOID reserved) {
    ExitProcess(99);
}
