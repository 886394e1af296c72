// Prints a loopback UDP port, and then how many datagrams came to it before a second of silence.
#define _GNU_SOURCE
#include <netinet/in.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/time.h>

enum { BATCH = 256, LONGEST = 2048 };

int main(void) {
    int fd = socket(AF_INET, SOCK_DGRAM, 0), room = 64 << 20;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    if (bind(fd, (void *)&address, size) || getsockname(fd, (void *)&address, &size)) {
        perror("collector");
        return 1;
    }
    // Only root may pass the system's limit.
    if (setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof room))
        setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &room, sizeof room);
    struct timeval silence = {.tv_sec = 1};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &silence, sizeof silence);
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);

    static char datagram[LONGEST];
    static struct mmsghdr batch[BATCH];
    struct iovec place = {datagram, sizeof datagram};
    for (int i = 0; i < BATCH; i++) batch[i].msg_hdr = (struct msghdr){.msg_iov = &place, .msg_iovlen = 1};
    long total = 0;
    for (int count; (count = recvmmsg(fd, batch, BATCH, MSG_WAITFORONE, NULL)) > 0;) total += count;
    printf("%ld\n", total);
}
