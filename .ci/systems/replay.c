// Makes libpcap read the file that the interface's name names, since qemu-user has no packet ring.
// The frames and their headers still come from the real library, which this one links to.
void *pcap_open_offline(const char *name, char *error);

void *pcap_create(const char *name, char *error) { return pcap_open_offline(name, error); }
int pcap_activate(void *pcap) { return 0; }
int pcap_setnonblock(void *pcap, int on, char *error) { return 0; }
