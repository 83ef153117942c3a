// Walks through linked nodes, by real pointers or by indices into a buffer. The two builds differ
// only in how a link is stored and followed. hmem.linked_nodes lays the nodes out the same way.
//
//   list   node -> node -> node -> ... -> first node      each item follows `steps` links
//
//   tree            node 0                                each item searches for one key, and
//                 /        \                              adds up the values on its path
//          smaller keys   larger keys

// 1 to link by pointers, which needs memory at the same address on the host and the device.
#ifndef POINTERS
#define POINTERS 0
#endif

#if POINTERS
typedef global const struct Node *Link;
#define NO_LINK 0
#define FOLLOW(nodes, link) (link)
#else
typedef uint Link;
#define NO_LINK UINT_MAX
#define FOLLOW(nodes, link) ((nodes) + (link))
#endif

typedef struct Node {
    Link left; // a list's next node
    Link right;
    uint key;
    uint value;
} Node;

kernel void walk_list(global uint *sums, global const Node *nodes, global const uint *starts,
                      ulong walks, uint steps) {
    if (get_global_id(0) >= walks) {
        return;
    }
    global const Node *node = nodes + starts[get_global_id(0)];
    uint sum = 0;
    for (uint step = 0; step < steps; step++) {
        sum += node->value;
        node = FOLLOW(nodes, node->left);
    }
    sums[get_global_id(0)] = sum;
}

kernel void walk_tree(global uint *sums, global const Node *nodes, global const uint *keys,
                      ulong walks, uint steps) {
    if (get_global_id(0) >= walks) {
        return;
    }
    const uint key = keys[get_global_id(0)];
    global const Node *node = nodes;
    uint sum = 0;
    for (uint step = 0; step < steps; step++) {
        sum += node->value;
        const Link child = key < node->key ? node->left : node->right;
        if (key == node->key || child == NO_LINK) {
            break;
        }
        node = FOLLOW(nodes, child);
    }
    sums[get_global_id(0)] = sum;
}
